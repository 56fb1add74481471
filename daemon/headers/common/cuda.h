#pragma once

#include <kjit/implicit.h>

typedef struct CUstream_st* CUstream;
typedef unsigned long long CUdeviceptr;

typedef struct alignas(64) CUtensorMap_st {
  unsigned long long opaque[16];
} CUtensorMap;
