#pragma once

// Memory that both the CPU and the device can use. A real program has an allocator of its own.
#include <cstdlib>
#include <new>

#ifdef ON_HOST

template <class Element>
Element* allocate(std::size_t count) {
  return static_cast<Element*>(::operator new(count * sizeof(Element)));
}
inline void synchronize() {}

#else

#include <cuda.h>

template <class Element>
Element* allocate(std::size_t count) {
  CUdeviceptr address = 0;
  if (cuMemAllocManaged(&address, count * sizeof(Element), CU_MEM_ATTACH_GLOBAL) != CUDA_SUCCESS)
    throw std::bad_alloc();
  return reinterpret_cast<Element*>(address);  // NOLINT(performance-no-int-to-ptr)
}
inline void synchronize() { cuCtxSynchronize(); }

#endif
