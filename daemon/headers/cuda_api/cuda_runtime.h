#pragma once

#include <kjit/implicit.h>

// Parameter structs often carry a stream along.
typedef struct CUstream_st* cudaStream_t;
