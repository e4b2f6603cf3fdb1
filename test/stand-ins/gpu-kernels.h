// Runs the project's own kernel sources on the CPU, as a grid of one thread for each row.
#pragma once
#include <memory>
#include <tuple>

#include "gpu-model.h"

struct Dimensions { unsigned x, y; };
static Dimensions gridDim, blockIdx;
static const Dimensions blockDim = {1, 1}, threadIdx = {0, 0};
static double __dmul_rn(double left, double right) { return left * right; }
static void atomicAdd(unsigned long long* sum, unsigned long long value) { *sum += value; }

#define __device__
#define __global__
#define DEVICE_POINTER(Type, address, count) \
  ((Type*)model.access((uintptr_t)(address), (count) * sizeof(Type), alignof(Type)))
#include "../../kernels/arrays.cu"
#include "../../kernels/chunks.cu"
#include "sample-kernels.cu"

struct Kernel {
  std::vector<size_t> parameterSizes;
  // Copies the parameters, as a driver does at the launch, and gives the call.
  std::function<std::function<void()>(void**)> bind;
};

template <typename... Parameters> Kernel describe(void (*kernel)(Parameters...)) {
  return {{sizeof(Parameters)...}, [kernel](void** pointers) -> std::function<void()> {
            std::tuple<Parameters...> values{*(Parameters*)*pointers++...};
            return [kernel, values] { std::apply(kernel, values); };
          }};
}

#define KERNEL(name) {#name, describe(name)}
static std::map<std::string, Kernel>& kernels = *new std::map<std::string, Kernel>{
    KERNEL(copy_box),    KERNEL(copy_boxes),       KERNEL(write_sequence), KERNEL(compare),
    KERNEL(move_chunks), KERNEL(unshuffle_chunks), KERNEL(swap_chunks),    KERNEL(sum_chunks),
    KERNEL(check_sums),  KERNEL(check_headers),    KERNEL(check_inflated), KERNEL(scale),
    KERNEL(poke),
};
