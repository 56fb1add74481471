#pragma once

constexpr int warpSize = 32;

inline void __syncthreads() { kjit_host::runtime->barrier(false); }
inline int __syncthreads_count(int predicate) {
  return kjit_host::runtime->barrier(predicate != 0).voted;
}
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
inline int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __threadfence(); }
inline void cudaGridDependencySynchronize() { kjit_host::runtime->wait_for_producer(); }
inline void cudaTriggerProgrammaticLaunchCompletion() {}

inline void __nanosleep(unsigned) { kjit_host::runtime->yield(); }
[[noreturn]] inline void __trap() { __builtin_abort(); }

namespace kjit_host {

inline int lane() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % warpSize;
}

template <class Value>
Value shuffle(unsigned mask, Value value, int source) {
  static_assert(sizeof(Value) <= 8, "a shuffle moves at most 8 bytes");
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = runtime->exchange(mask, bits, source).value;
  __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

template <class Value, class Combine>
Value reduce(unsigned mask, Value value, Combine combine) {
  unsigned left = runtime->exchange(mask, 0, 0).arrived;
  Value total = shuffle(mask, value, __builtin_ctz(left));
  while ((left &= left - 1) != 0) total = combine(total, shuffle(mask, value, __builtin_ctz(left)));
  return total;
}

}  // namespace kjit_host

// A warp is cut into groups of `width` lanes. A lane that asks beyond its group keeps its value.
template <class Value>
Value __shfl_sync(unsigned mask, Value value, int source, int width = warpSize) {
  return kjit_host::shuffle(mask, value, (kjit_host::lane() & -width) | (source & (width - 1)));
}
template <class Value>
Value __shfl_up_sync(unsigned mask, Value value, unsigned delta, int width = warpSize) {
  const unsigned lane = kjit_host::lane();
  return kjit_host::shuffle(mask, value, lane % width >= delta ? lane - delta : lane);
}
template <class Value>
Value __shfl_down_sync(unsigned mask, Value value, unsigned delta, int width = warpSize) {
  const unsigned lane = kjit_host::lane();
  return kjit_host::shuffle(mask, value,
                            lane % width + delta < unsigned(width) ? lane + delta : lane);
}
template <class Value>
Value __shfl_xor_sync(unsigned mask, Value value, int bits, int width = warpSize) {
  const int lane = kjit_host::lane();
  const int source = lane ^ (bits & 31);
  return kjit_host::shuffle(mask, value, source / width <= lane / width ? source : lane);
}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return kjit_host::runtime->exchange(mask, predicate != 0, 0).ballot;
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
inline void __syncwarp(unsigned mask = ~0U) { __ballot_sync(mask, 0); }

template <class Value>
Value __reduce_add_sync(unsigned mask, Value value) {
  return kjit_host::reduce(mask, value, [](Value a, Value b) { return a + b; });
}
template <class Value>
Value __reduce_min_sync(unsigned mask, Value value) {
  return kjit_host::reduce(mask, value, [](Value a, Value b) { return b < a ? b : a; });
}
template <class Value>
Value __reduce_max_sync(unsigned mask, Value value) {
  return kjit_host::reduce(mask, value, [](Value a, Value b) { return a < b ? b : a; });
}
template <class Value>
Value __reduce_or_sync(unsigned mask, Value value) {
  return kjit_host::reduce(mask, value, [](Value a, Value b) { return a | b; });
}
template <class Value>
Value __reduce_and_sync(unsigned mask, Value value) {
  return ~__reduce_or_sync(mask, ~value);
}
