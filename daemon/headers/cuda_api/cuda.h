#pragma once

#include <kjit/implicit.h>

#if defined(__CUDACC_VER_MAJOR__) && !defined(CUDA_VERSION)
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#endif

typedef struct CUstream_st* CUstream;
typedef unsigned long long CUdeviceptr;

#if defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ >= 13
#define KJIT_TENSOR_MAP_ALIGNMENT 128
#else
#define KJIT_TENSOR_MAP_ALIGNMENT 64
#endif
typedef struct alignas(KJIT_TENSOR_MAP_ALIGNMENT) CUtensorMap_st {
  unsigned long long opaque[16];
} CUtensorMap;
