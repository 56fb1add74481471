#pragma once

#include <kjit/implicit.h>

// Parameter structs often carry a stream along.
#ifdef __HIP__
typedef struct ihipStream_t* cudaStream_t;
#else
typedef struct CUstream_st* cudaStream_t;
#endif
