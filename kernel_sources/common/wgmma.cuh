#pragma once

// Hopper's asynchronous matrix instructions, which four warps issue together. Needs sm_90a.

#include "async_copy.cuh"

// Rows of 128 bytes along K in the 128-byte swizzle, from a 1024-byte boundary.
__device__ inline unsigned long long swizzled_matrix(const void* rows) {
  constexpr unsigned long long swizzle_128 = 1ULL << 62;
  constexpr unsigned long long eight_rows = (1024ULL >> 4) << 32;
  return swizzle_128 | eight_rows | (shared_address(rows) & 0x3ffff) >> 4;
}

// Along K within the rows, or by whole multiples of eight rows.
__device__ inline unsigned long long advance(unsigned long long matrix, int bytes) {
  return matrix + (bytes >> 4);
}

// Makes this thread's writes to shared memory visible to wgmma and to the copy engine.
__device__ inline void fence_async_readers() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Comes between writing a register and the first wgmma that uses it.
__device__ inline void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING>
__device__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// A block starts with its registers shared evenly. With these, whole warpgroups trade them.
template <int REGISTERS>
__device__ void lower_registers_to() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

template <int REGISTERS>
__device__ void raise_registers_to() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

// Keeps the compiler from moving a use of these registers across a fence or a wait.
template <int COUNT>
__device__ void pin(float (&values)[COUNT]) {
#pragma unroll
  for (float& value : values) asm volatile("" : "+f"(value)::"memory");
}

template <int COUNT>
__device__ void pin(unsigned (&values)[COUNT]) {
#pragma unroll
  for (unsigned& value : values) asm volatile("" : "+r"(value)::"memory");
}

// An asm statement has to name each accumulator. These come first among its operands.
#define WGMMA_SUMS_4(d) "+f"((d)[0]), "+f"((d)[1]), "+f"((d)[2]), "+f"((d)[3])
#define WGMMA_SUMS_8(d) WGMMA_SUMS_4(d), WGMMA_SUMS_4(d + 4)
#define WGMMA_SUMS_16(d) WGMMA_SUMS_8(d), WGMMA_SUMS_8(d + 8)
#define WGMMA_SUMS_24(d) WGMMA_SUMS_16(d), WGMMA_SUMS_8(d + 16)
#define WGMMA_SUMS_32(d) WGMMA_SUMS_24(d), WGMMA_SUMS_8(d + 24)
#define WGMMA_SUMS_40(d) WGMMA_SUMS_32(d), WGMMA_SUMS_8(d + 32)
#define WGMMA_SUMS_48(d) WGMMA_SUMS_40(d), WGMMA_SUMS_8(d + 40)
#define WGMMA_SUMS_56(d) WGMMA_SUMS_48(d), WGMMA_SUMS_8(d + 48)
#define WGMMA_SUMS_64(d) WGMMA_SUMS_56(d), WGMMA_SUMS_8(d + 56)
#define WGMMA_SUMS_96(d) WGMMA_SUMS_64(d), WGMMA_SUMS_32(d + 64)
#define WGMMA_SUMS_128(d) WGMMA_SUMS_64(d), WGMMA_SUMS_64(d + 64)

#define WGMMA_NAMES_4 "%0,%1,%2,%3"
#define WGMMA_NAMES_8 WGMMA_NAMES_4 ",%4,%5,%6,%7"
#define WGMMA_NAMES_16 WGMMA_NAMES_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define WGMMA_NAMES_24 WGMMA_NAMES_16 ",%16,%17,%18,%19,%20,%21,%22,%23"
#define WGMMA_NAMES_32 WGMMA_NAMES_24 ",%24,%25,%26,%27,%28,%29,%30,%31"
#define WGMMA_NAMES_40 WGMMA_NAMES_32 ",%32,%33,%34,%35,%36,%37,%38,%39"
#define WGMMA_NAMES_48 WGMMA_NAMES_40 ",%40,%41,%42,%43,%44,%45,%46,%47"
#define WGMMA_NAMES_56 WGMMA_NAMES_48 ",%48,%49,%50,%51,%52,%53,%54,%55"
#define WGMMA_NAMES_64 WGMMA_NAMES_56 ",%56,%57,%58,%59,%60,%61,%62,%63"
#define WGMMA_NAMES_96                                                                         \
  WGMMA_NAMES_64                                                                               \
  ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82,%83,%84,%85,%" \
  "86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define WGMMA_NAMES_128                                                                      \
  WGMMA_NAMES_96                                                                             \
  ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112,%113,%" \
  "114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
