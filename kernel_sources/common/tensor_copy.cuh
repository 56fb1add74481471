#pragma once

// Copies of two-dimensional boxes through tensor maps. Loads give zeros past the tensor's edge, and
// stores stop at it.

#include <cuda.h>

#include "bulk_copy.cuh"

__device__ inline void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// To the same place, and the same barrier, in each of the cluster's first BLOCKS.
template <int BLOCKS = 1>
__device__ void load_box(void* to, const CUtensorMap& map, int row, int column, Barrier& landed) {
  if constexpr (BLOCKS == 1) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, "
        "{%2, %3}], [%4];" ::"r"(shared_address(to)),
        "l"(&map), "r"(column), "r"(row), "r"(shared_address(&landed))
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::"
        "cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(to)),
        "l"(&map), "r"(column), "r"(row), "r"(shared_address(&landed)),
        "h"(static_cast<unsigned short>((1 << BLOCKS) - 1))
        : "memory");
  }
}

__device__ inline void store_box(const CUtensorMap& map, int row, int column, const void* from) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(column), "r"(row), "r"(shared_address(from))
      : "memory");
}

// Until all but this thread's last PENDING stores have read their shared memory.
template <int PENDING>
__device__ void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}
