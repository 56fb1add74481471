#pragma once

// The part of the CUDA runtime that launchers use, for the host back end. Work runs as soon as it
// is queued, and device memory is the host's.
#include <cuda_runtime.h>
#include <stdlib.h>

enum cudaError_t { cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation };
enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize,
  cudaFuncAttributePreferredSharedMemoryCarveout
};
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount };

namespace kjit_host {

inline Queue* queue;

template <class Call>
void run_thread(void** call) {
  (*static_cast<Call*>(*call))();
}

// `kernel<<<...>>>(arguments)` is rewritten as `launch(lambda, ...)(arguments)`.
template <class Kernel>
auto launch(Kernel kernel, dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t = nullptr) {
  return [=](auto... arguments) {
    auto call = [&] { kernel(arguments...); };
    void* address = &call;
    queue->launch(queue, run_thread<decltype(call)>, &address, {grid.x, grid.y, grid.z},
                  {block.x, block.y, block.z}, shared_bytes);
  };
}

}  // namespace kjit_host

namespace kjit_launcher {

using Stream = cudaStream_t;
inline Stream stream() { return nullptr; }

template <class Call>
std::string run_on(void* queue, Call call) {
  kjit_host::queue = static_cast<kjit_host::Queue*>(queue);
  return call();
}

}  // namespace kjit_launcher

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaSuccess ? "no error" : "error";
}
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel*, cudaFuncAttribute, int) {
  return cudaSuccess;
}

inline cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) {
  *value = kjit_host::queue->multiprocessors;
  return cudaSuccess;
}

template <class Type>
cudaError_t cudaMalloc(Type** address, size_t bytes, cudaStream_t = nullptr) {
  *address = static_cast<Type*>(aligned_alloc(256, bytes / 256 * 256 + 256));
  return *address != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}
inline cudaError_t cudaFree(void* address, cudaStream_t = nullptr) {
  free(address);
  return cudaSuccess;
}
inline cudaError_t cudaMemset(void* to, int byte, size_t bytes, cudaStream_t = nullptr) {
  memset(to, byte, bytes);
  return cudaSuccess;
}
inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                              cudaStream_t = nullptr) {
  memmove(to, from, bytes);
  return cudaSuccess;
}
template <class Symbol>
cudaError_t cudaMemcpyToSymbol(Symbol& symbol, const void* from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                               cudaStream_t = nullptr) {
  return cudaMemcpy(reinterpret_cast<char*>(&symbol) + offset, from, bytes, kind);
}
#define cudaMallocAsync cudaMalloc
#define cudaFreeAsync cudaFree
#define cudaMemsetAsync cudaMemset
#define cudaMemcpyAsync cudaMemcpy
#define cudaMemcpyToSymbolAsync cudaMemcpyToSymbol
