// A block-wide sum with CUB, for timing the compiler on some 600 headers.
#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>

template <int WARPS, int ITEMS, int SCALE>
__global__ void __launch_bounds__(32 * WARPS) block_sum(float* y, const float* x) {
  using Load = cub::BlockLoad<float, 32 * WARPS, ITEMS>;
  using Reduce = cub::BlockReduce<float, 32 * WARPS>;
  __shared__ typename Reduce::TempStorage storage;
  float items[ITEMS];
  Load().Load(x + blockIdx.x * 32 * WARPS * ITEMS, items);
  const float sum = Reduce(storage).Sum(items);
  if (threadIdx.x == 0) y[blockIdx.x] = SCALE * sum;
}
