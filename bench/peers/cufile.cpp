// cuFile as a peer. It loads the driver and the library at run time, so it needs no CUDA headers.
// Each job is tried in several settings, and prints a line of JSON for each once its bytes are right.
//
// usage: cufile-peer single|threads|batches GPU FILE PATTERN_FILE PERIOD_BYTES
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <thread>
#include <vector>

constexpr size_t MIB = 1 << 20, ROW_BYTES = 4096, CHECKED_AT_ONCE = 4 * MIB;
constexpr int RUNS = 3, THREADS = 16, BATCHES_IN_A_RUN = 40;
constexpr unsigned BATCH_SIZE = 128;
// cuFile has been known to block for ever in a batch. No run takes nearly this long.
constexpr unsigned HUNG_AFTER_SECONDS = 8;
constexpr int HANDLE_IS_DESCRIPTOR = 1, BATCH_MODE = 1, OPCODE_READ = 0, EVENT_COMPLETE = 16;

struct Status { int code, driverCode; };
struct Descriptor { int type; intptr_t descriptor; void* operations; };
struct BatchEntry { int mode; char* base; off_t position, offset; size_t size; void* file; int opcode; void* cookie; };
struct BatchEvent { void* cookie; int status; ssize_t bytes; };
static_assert(sizeof(Descriptor) == 24 && sizeof(BatchEntry) == 64 && sizeof(BatchEvent) == 24);

void *driver, *library, *context, *stream, *file;
const char* pattern;
size_t fileBytes, periodBytes;

void require(bool condition, const std::string& problem) {
  if (condition) return;
  fprintf(stderr, "%s\n", problem.c_str());
  _exit(1);
}

void* load(const char* variable, const char* name) {
  const char* chosen = getenv(variable) ? getenv(variable) : name;
  void* handle = dlopen(chosen, RTLD_NOW | RTLD_NODELETE);
  require(handle, handle ? "" : dlerror());
  return handle;
}

template <class Result, class... Parameters>
auto lookUp(void* handle, const char* name) {
  void* symbol = dlsym(handle, name);
  require(symbol, std::string(name) + " is missing");
  return reinterpret_cast<Result (*)(Parameters...)>(symbol);
}

void check(const char* name, int code) {
  if (code != 0) require(false, std::string(name) + " gave " + std::to_string(code));
}

template <class... Parameters>
void cuda(const char* name, Parameters... values) {
  check(name, lookUp<int, Parameters...>(driver, name)(values...));
}

template <class... Parameters>
int tryCufile(const char* name, Parameters... values) {
  return lookUp<Status, Parameters...>(library, name)(values...).code;
}

template <class... Parameters>
void cufile(const char* name, Parameters... values) {
  check(name, tryCufile(name, values...));
}

char* allocate(size_t size) {
  char* address;
  cuda("cuMemAlloc_v2", &address, size);
  return address;
}

void erase(char* address, size_t size) {
  cuda("cuMemsetD8Async", address, uint8_t{0}, size, stream);
  cuda("cuStreamSynchronize", stream);
}

void verify(char* address, size_t size, size_t position) {
  static char* host = [] {
    char* block = static_cast<char*>(aligned_alloc(ROW_BYTES, CHECKED_AT_ONCE));
    cuda("cuMemHostRegister_v2", block, CHECKED_AT_ONCE, 0u);
    return block;
  }();
  for (size_t start = 0; start < size; start += CHECKED_AT_ONCE) {
    size_t length = std::min(CHECKED_AT_ONCE, size - start);
    cuda("cuMemcpyDtoHAsync_v2", host, address + start, length, stream);
    cuda("cuStreamSynchronize", stream);
    require(memcmp(host, pattern + (position + start) % periodBytes, length) == 0, "wrong bytes");
  }
}

// The first run is not counted: cuFile makes its buffers during it.
void measure(const std::string& variant, size_t bytes, const std::function<void()>& prepare,
             const std::function<void()>& work, const std::function<void()>& verifyLast) {
  std::string times;
  for (int run = 0; run <= RUNS; run++) {
    alarm(HUNG_AFTER_SECONDS);
    prepare();
    auto start = std::chrono::steady_clock::now();
    work();
    std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    if (run > 0) times += (run > 1 ? "," : "") + std::to_string(seconds.count());
  }
  verifyLast();
  int version = 0;
  cufile("cuFileGetVersion", &version);
  printf("{\"variant\":\"%s\",\"bytes\":%zu,\"seconds\":[%s],\"cuFileVersion\":%d}\n",
         variant.c_str(), bytes, times.c_str(), version);
  fflush(stdout);
}

void readWhole(char* target, int threadCount, size_t pieceBytes) {
  static auto read = lookUp<ssize_t, void*, char*, size_t, off_t, off_t>(library, "cuFileRead");
  std::atomic<size_t> next{0};
  auto readPieces = [&] {
    cuda("cuCtxSetCurrent", context);
    for (size_t start; (start = next.fetch_add(pieceBytes)) < fileBytes;) {
      for (size_t end = std::min(fileBytes, start + pieceBytes); start < end;) {
        ssize_t count = read(file, target, end - start, start, start);
        if (count <= 0) require(false, "cuFileRead gave " + std::to_string(count));
        start += count;
      }
    }
  };
  std::vector<std::thread> threads;
  for (int index = 1; index < threadCount; index++) threads.emplace_back(readPieces);
  readPieces();
  for (auto& thread : threads) thread.join();
}

void largeReads(int threadCount, const std::vector<size_t>& pieceSizes) {
  char* target = allocate(fileBytes);
  for (std::string mode : {"unregistered", "registered"}) {
    if (mode == "registered" && tryCufile("cuFileBufRegister", target, fileBytes, 0) != 0) return;
    for (size_t pieceBytes : pieceSizes) {
      measure(mode + ", " + std::to_string(pieceBytes / MIB) + " MiB", fileBytes,
              [&] { erase(target, fileBytes); }, [&] { readWhole(target, threadCount, pieceBytes); },
              [&] { verify(target, fileBytes, 0); });
    }
  }
}

void runBatch(void* batch, std::vector<BatchEntry>& entries) {
  cufile("cuFileBatchIOSubmit", batch, BATCH_SIZE, entries.data(), 0u);
  BatchEvent events[BATCH_SIZE];
  for (unsigned left = BATCH_SIZE; left > 0;) {
    unsigned count = left;
    cufile("cuFileBatchIOGetStatus", batch, left, &count, events, nullptr);
    for (unsigned index = 0; index < count; index++) {
      if (events[index].status == EVENT_COMPLETE && events[index].bytes == ROW_BYTES) continue;
      require(false, "a batch entry has the status " + std::to_string(events[index].status));
    }
    left -= count;
  }
}

void batches() {
  std::vector<BatchEntry> entries(BATCH_SIZE);
  for (auto& entry : entries) {
    entry = {BATCH_MODE, allocate(ROW_BYTES), 0, 0, ROW_BYTES, file, OPCODE_READ, &entry};
  }
  void* batch;
  cufile("cuFileBatchIOSetUp", &batch, BATCH_SIZE);
  std::mt19937_64 random(1);
  auto runAll = [&] {
    for (int index = 0; index < BATCHES_IN_A_RUN; index++) {
      for (auto& entry : entries) entry.position = random() % (fileBytes / ROW_BYTES) * ROW_BYTES;
      runBatch(batch, entries);
    }
  };
  auto verifyAll = [&] {
    for (auto& entry : entries) verify(entry.base, ROW_BYTES, entry.position);
  };
  size_t bytes = BATCHES_IN_A_RUN * BATCH_SIZE * ROW_BYTES;
  measure("unregistered", bytes, [] {}, runAll, verifyAll);
  for (auto& entry : entries) {
    if (tryCufile("cuFileBufRegister", entry.base, ROW_BYTES, 0) != 0) return;
  }
  measure("registered", bytes, [] {}, runAll, verifyAll);
}

int openFile(const char* path) {
  int descriptor = open(path, O_RDONLY);
  require(descriptor >= 0, std::string("cannot open ") + path);
  return descriptor;
}

int main(int count, char** arguments) {
  require(count == 6, "usage: cufile-peer single|threads|batches GPU FILE PATTERN_FILE PERIOD_BYTES");
  std::string job = arguments[1];
  periodBytes = std::stoull(arguments[5]);
  void* mapping = mmap(nullptr, 2 * periodBytes, PROT_READ, MAP_SHARED, openFile(arguments[4]), 0);
  require(mapping != MAP_FAILED, "cannot map the pattern");
  pattern = static_cast<const char*>(mapping);

  driver = load("MILLRACE_CUDA_LIBRARY", "libcuda.so.1");
  library = load("MILLRACE_CUFILE_LIBRARY", "libcufile.so.0");
  int device;
  cuda("cuInit", 0u);
  cuda("cuDeviceGet", &device, std::stoi(arguments[2]));
  cuda("cuDevicePrimaryCtxRetain", &context, device);
  cuda("cuCtxSetCurrent", context);
  cuda("cuStreamCreate", &stream, 0u);
  cufile("cuFileDriverOpen");
  Descriptor descriptor{HANDLE_IS_DESCRIPTOR, openFile(arguments[3]), nullptr};
  fileBytes = lseek(descriptor.descriptor, 0, SEEK_END);
  cufile("cuFileHandleRegister", &file, &descriptor);

  if (job == "single") largeReads(1, {fileBytes});
  else if (job == "threads") largeReads(THREADS, {4 * MIB, 16 * MIB});
  else batches();
  // cuFile's static destructors are known to crash, and have nothing to add to the figures.
  _exit(0);
}
