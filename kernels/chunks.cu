// The kernels that decode chunks on the GPU, around nvCOMP's decompression. Each works on a table
// of chunks, one for each blockIdx.y. The tables are written by src/engine/device-decode/.

// The test driver runs these kernels on the CPU, and checks every access through this.
#ifndef DEVICE_POINTER
#define DEVICE_POINTER(Type, address, count) ((Type*)(long long)(address))
#endif

typedef unsigned char Byte;
typedef unsigned long long Word;

// `outcome` is the address of the chunk's Outcome.
struct Chunk { double source, length, target, outcome; };
struct Outcome { Word first, second, verdict; };
struct ChunkList { double address, parameter; };

// The order is that of VERDICTS in src/engine/device-decode/stages.ts.
enum Verdict { SOUND, BAD_HEADER, BAD_STREAM, BAD_LENGTH, BAD_ADLER, BAD_FLETCHER };

__device__ inline Chunk chunkOf(ChunkList list) {
  return DEVICE_POINTER(const Chunk, list.address, gridDim.y)[blockIdx.y];
}
__device__ inline unsigned firstItem() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline unsigned itemStep() { return gridDim.x * blockDim.x; }

__device__ inline void condemn(const Chunk& chunk, Verdict verdict) {
  Outcome* outcome = DEVICE_POINTER(Outcome, chunk.outcome, 1);
  if (outcome->verdict == SOUND) outcome->verdict = verdict;
}

struct alignas(16) Vector { Word low, high; };

extern "C" __global__ void move_chunks(ChunkList list) {
  const Chunk chunk = chunkOf(list);
  const unsigned length = (unsigned)chunk.length;
  const Byte* source = DEVICE_POINTER(const Byte, chunk.source, length);
  Byte* target = DEVICE_POINTER(Byte, chunk.target, length);
  const bool isAligned = ((Word)chunk.source | (Word)chunk.target) % sizeof(Vector) == 0;
  const unsigned vectors = isAligned ? length / sizeof(Vector) : 0;
  for (unsigned item = firstItem(); item < vectors; item += itemStep()) {
    ((Vector*)target)[item] = ((const Vector*)source)[item];
  }
  for (unsigned item = vectors * sizeof(Vector) + firstItem(); item < length; item += itemStep()) {
    target[item] = source[item];
  }
}

// The parameter is the size of an element. Bytes after the last whole element were not shuffled.
extern "C" __global__ void unshuffle_chunks(ChunkList list) {
  const Chunk chunk = chunkOf(list);
  const unsigned length = (unsigned)chunk.length, size = (unsigned)list.parameter;
  const unsigned count = length / size;
  const Byte* source = DEVICE_POINTER(const Byte, chunk.source, length);
  Byte* target = DEVICE_POINTER(Byte, chunk.target, length);
  const bool isWordwise = size % 4 == 0 && (Word)chunk.target % 4 == 0;
  for (unsigned item = firstItem(); item < count; item += itemStep()) {
    for (unsigned plane = 0; plane < size; plane += isWordwise ? 4 : 1) {
      const Byte* from = source + plane * count + item;
      Byte* to = target + item * size + plane;
      if (!isWordwise) *to = *from;
      else *(unsigned*)to = from[0] | from[count] << 8 | from[2 * count] << 16 | (unsigned)from[3 * count] << 24;
    }
  }
  for (unsigned item = count * size + firstItem(); item < length; item += itemStep()) {
    target[item] = source[item];
  }
}

// The parameter is the width of a number, which divides the length.
extern "C" __global__ void swap_chunks(ChunkList list) {
  const Chunk chunk = chunkOf(list);
  const unsigned length = (unsigned)chunk.length, width = (unsigned)list.parameter;
  const Byte* source = DEVICE_POINTER(const Byte, chunk.source, length);
  Byte* target = DEVICE_POINTER(Byte, chunk.target, length);
  for (unsigned item = firstItem(); item < length; item += itemStep()) {
    target[item] = source[item + width - 1 - 2 * (item % width)];
  }
}

// ---- Checksums. Adler-32 and Fletcher-32 are both a plain sum and a sum weighted by the distance
// from the end, so threads add up any share of the words. The parameter is the size of a word.

const unsigned ADLER_MODULUS = 65521;
const unsigned FLETCHER_MODULUS = 65535;

template <unsigned wordSize, unsigned modulus> __device__ inline void addSums(const Chunk& chunk) {
  const unsigned length = (unsigned)chunk.length, count = (length + wordSize - 1) / wordSize;
  const Byte* bytes = DEVICE_POINTER(const Byte, chunk.source, length);
  Word plain = 0, weighted = 0;
  for (unsigned item = firstItem(); item < count; item += itemStep()) {
    unsigned word = bytes[item * wordSize];
    if (wordSize == 2) word = word << 8 | (2 * item + 1 < length ? bytes[2 * item + 1] : 0);
    plain += word;
    weighted += (Word)((count - item) % modulus) * word;
  }
  Outcome* outcome = DEVICE_POINTER(Outcome, chunk.outcome, 1);
  atomicAdd(&outcome->first, plain % modulus);
  atomicAdd(&outcome->second, weighted % modulus);
}

extern "C" __global__ void sum_chunks(ChunkList list) {
  if (list.parameter == 1) addSums<1, ADLER_MODULUS>(chunkOf(list));
  else addSums<2, FLETCHER_MODULUS>(chunkOf(list));
}

__device__ inline unsigned halfWord(Byte high, Byte low) { return high << 8 | low; }

__device__ inline bool matchesFletcher(const Outcome& sums, unsigned first, unsigned second) {
  return sums.first % FLETCHER_MODULUS == first % FLETCHER_MODULUS &&
         sums.second % FLETCHER_MODULUS == second % FLETCHER_MODULUS;
}

// Compares the sums with the four bytes at the chunk's target, and clears them for the next use.
extern "C" __global__ void check_sums(ChunkList list) {
  if (firstItem() != 0) return;
  const Chunk chunk = chunkOf(list);
  const Byte* stored = DEVICE_POINTER(const Byte, chunk.target, 4);
  Outcome* sums = DEVICE_POINTER(Outcome, chunk.outcome, 1);
  if (list.parameter == 1) {
    const bool matches =
        (sums->first + 1) % ADLER_MODULUS == halfWord(stored[2], stored[3]) &&
        (sums->second + (Word)chunk.length) % ADLER_MODULUS == halfWord(stored[0], stored[1]);
    if (!matches) condemn(chunk, BAD_ADLER);
  } else if (!matchesFletcher(*sums, halfWord(stored[1], stored[0]), halfWord(stored[3], stored[2])) &&
             // HDF5 before 1.6.3 swapped the bytes of each half.
             !matchesFletcher(*sums, halfWord(stored[0], stored[1]), halfWord(stored[2], stored[3]))) {
    condemn(chunk, BAD_FLETCHER);
  }
  sums->first = sums->second = 0;
}

// ---- Around nvCOMP. The parameter of check_headers is the length of the header: 2 for zlib's.

extern "C" __global__ void check_headers(ChunkList list) {
  if (firstItem() != 0) return;
  const Chunk chunk = chunkOf(list);
  const Byte* bytes = DEVICE_POINTER(const Byte, chunk.source, 4);
  const unsigned first = halfWord(bytes[0], bytes[1]);
  const bool isZlib = (first & 0x8f20) == 0x0800 && first % 31 == 0;
  const bool isZstd = first == 0x28b5 && halfWord(bytes[2], bytes[3]) == 0x2ffd;
  if (list.parameter == 2 ? !isZlib : !isZstd) condemn(chunk, BAD_HEADER);
}

// The parameter is the address of nvCOMP's results: a length for each chunk, then a status for each.
extern "C" __global__ void check_inflated(ChunkList list) {
  if (firstItem() != 0) return;
  const Chunk chunk = chunkOf(list);
  const Word* lengths = DEVICE_POINTER(const Word, list.parameter, 2 * gridDim.y);
  const int* statuses = (const int*)(lengths + gridDim.y);
  if (statuses[blockIdx.y] != 0) condemn(chunk, BAD_STREAM);
  else if (lengths[blockIdx.y] != (Word)chunk.length) condemn(chunk, BAD_LENGTH);
}
