#pragma once

// The CUDA dialect for a plain C++ compiler. A block's threads are fibers on one CPU thread, so
// shared memory is thread-local. It includes no library header, which keeps a compile short.

#define __KJIT_HOST__ 1

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __forceinline__ inline
#define __noinline__
#ifndef __clang__
#define __builtin_assume(condition) void()
#endif
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __constant__ __attribute__((used))
#define __shared__ __align__(16) thread_local

typedef decltype(sizeof 0) size_t;

#include <kjit/abi.h>
#include <kjit/basics.h>
#include <kjit/vectors.h>
#include <kjit/narrow_float.hpp>

#include <kjit/entry.h>

#include <kjit/atomics.h>
#include <kjit/intrinsics.h>
#include <kjit/threads.h>
