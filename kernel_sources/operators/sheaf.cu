#include "halves.cuh"

// Whether listed pairs of sections agree where they overlap: their largest difference, and whether
// that is within the tolerance. A NaN agrees with nothing. A warp takes one pair.
template <int WIDTH>
__global__ void sheaf_overlap(float* largest, unsigned char* agrees, const __half* sections,
                              const int2* pairs, float tolerance, int count) {
  if (warp_index() >= count) return;
  Row<WIDTH> first(sections + size_t(pairs[warp_index()].x) * WIDTH);
  Row<WIDTH> second(sections + size_t(pairs[warp_index()].y) * WIDTH);
  // Floats that are not negative are in the order of their bits, with NaN above all.
  int bits = 0;
  first.for_each(
      [&](int i) { bits = max(bits, __float_as_int(first[i] - second[i]) & 0x7fffffff); });
#pragma unroll
  for (int step = warp_lanes / 2; step > 0; step /= 2)
    bits = max(bits, __shfl_xor_sync(~0u, bits, step));
  if (threadIdx.x % warp_lanes != 0) return;
  largest[warp_index()] = __int_as_float(bits);
  agrees[warp_index()] = __int_as_float(bits) <= tolerance;
}
