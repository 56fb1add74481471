#pragma once

#include <kjit/basics.h>

// CUDA's warp functions, on groups of 32 lanes whatever the wavefront's size. HIP's own take a
// 64-bit mask, so a kernel written for HIP never reaches these.
template <class Value>
__device__ Value __shfl_sync(unsigned, Value value, int lane, int width = 32) {
  return __shfl(value, lane, width);
}
template <class Value>
__device__ Value __shfl_up_sync(unsigned, Value value, unsigned delta, int width = 32) {
  return __shfl_up(value, delta, width);
}
template <class Value>
__device__ Value __shfl_down_sync(unsigned, Value value, unsigned delta, int width = 32) {
  return __shfl_down(value, delta, width);
}
template <class Value>
__device__ Value __shfl_xor_sync(unsigned, Value value, int bits, int width = 32) {
  return __shfl_xor(value, bits, width);
}
__device__ inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return static_cast<unsigned>(__ballot(predicate) >> (__lane_id() & 32)) & mask;
}
__device__ inline int __any_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
__device__ inline int __all_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, !predicate) == 0;
}
// A template, so that HIP's own is preferred in the releases that have one.
template <class Mask = unsigned>
__device__ void __syncwarp(Mask = 0) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

#define __grid_constant__
