#pragma once

// On AMD GPUs a kernel starts only after the one ahead of it has ended.
__device__ inline void cudaGridDependencySynchronize() {}
__device__ inline void cudaTriggerProgrammaticLaunchCompletion() {}
