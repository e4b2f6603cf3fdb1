// Kernels for the tests of device.compile. The stand-in driver runs them on the CPU.
#ifndef DEVICE_POINTER
#define DEVICE_POINTER(Type, address, count) ((Type*)(long long)(address))
#endif

extern "C" __global__ void scale(float* values, float factor, long long count, int offset) {
  float* checked = DEVICE_POINTER(float, values, count);
  const long long step = (long long)gridDim.x * blockDim.x;
  for (long long index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += step) {
    checked[index] = checked[index] * factor + offset;
  }
}

extern "C" __global__ void poke(int* target) { *DEVICE_POINTER(int, target, 1) = 1; }
