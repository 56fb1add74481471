#pragma once

// The runtime's types, and the calls that device code can make, such as
// cudaGridDependencySynchronize.
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <cuda_device_runtime_api.h>
#undef __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
