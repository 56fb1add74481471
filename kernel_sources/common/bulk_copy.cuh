#pragma once

// The copy engine (TMA) of sm_90, and the barriers that tell when its bytes have landed.

#include "async_copy.cuh"

// True in one lane of a whole warp. After a test of the lane's number instead, the compiler would
// wrap each copy in a loop over lanes.
__device__ inline bool elect_one() {
  unsigned elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.u32 %0, 1, 0, one; }"
               : "=r"(elected));
  return elected;
}

// The same place in the shared memory of one of the cluster's blocks.
__device__ inline unsigned address_in(unsigned rank, const void* place) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(place)), "r"(rank));
  return address;
}

// The two halves of a barrier over the whole cluster. It orders no memory but published barriers.
__device__ inline void arrive_in_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}
__device__ inline void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// In shared memory. A phase ends once enough threads have arrived, and all expected bytes.
struct Barrier {
  unsigned long long state;

  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                 "r"(arrivals)
                 : "memory");
  }

  // After the last `init`, for the copy engine and the cluster to see them.
  __device__ static void publish() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

  __device__ void arrive_expecting(unsigned bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  // At the same barrier of one of the cluster's blocks.
  __device__ void arrive_in(unsigned rank) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(address_in(rank, this))
                 : "memory");
  }

  // Until the phase of this parity has ended. The first is 0, and 1 passes at once before that.
  __device__ void wait(unsigned parity) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
        "  @!done bra again; }" ::"r"(shared_address(this)),
        "r"(parity)
        : "memory");
  }
};

// Both addresses and the size are multiples of 16.
__device__ inline void copy_bulk(void* to, const void* from, unsigned bytes, Barrier& landed) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(shared_address(&landed))
      : "memory");
}

// From registers to one of the cluster's blocks, where `landed` counts the bytes.
__device__ inline void send(unsigned rank, float4* to, const float* four, Barrier& landed) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1,%2,%3,%4}, "
      "[%5];" ::"r"(address_in(rank, to)),
      "f"(four[0]), "f"(four[1]), "f"(four[2]), "f"(four[3]), "r"(address_in(rank, &landed))
      : "memory");
}
