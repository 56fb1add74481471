// A program for `kjit capture`, with kernels that can be captured and kernels that cannot. It prints
// a checksum of its results, and exits with the status 7.
#include <cuda.h>
#include <cuda_fp16.h>

#include <cstdio>
#include <vector>

struct Stencil {
  const float* in;
  float* out;
  int width, height;
  float scale;
};

__constant__ float weights[3];

template <int BLOCK, int ROWS>
__global__ void blur(Stencil s) {
  const int x = blockIdx.x * BLOCK + threadIdx.x;
  for (int y = blockIdx.y * ROWS; y < min(s.height, (blockIdx.y + 1) * ROWS) && x < s.width; ++y) {
    const float* row = s.in + y * s.width;
    s.out[y * s.width + x] = s.scale * (weights[0] * row[max(x - 1, 0)] + weights[1] * row[x] +
                                        weights[2] * row[min(x + 1, s.width - 1)]);
  }
}

__global__ void fold(float* low, const float* high, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) low[i] += high[i];
}

// Copies 64 x 64 tiles through shared memory, and doubles them on the way.
__global__ void double_tiles(const __grid_constant__ CUtensorMap from,
                             const __grid_constant__ CUtensorMap to) {
  __shared__ alignas(1024) __half tile[64 * 64];
  __shared__ alignas(8) unsigned long long arrived;
  const unsigned data = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrived);
  const int x = blockIdx.x * 64, y = blockIdx.y * 64;
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 8192;" ::"r"(barrier) : "memory");
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3}], [%4];" ::"r"(data), "l"(&from), "r"(x), "r"(y), "r"(barrier)
        : "memory");
  }
  __syncthreads();
  asm volatile("{ .reg .pred p; wait: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra wait; }"
               ::"r"(barrier) : "memory");
  for (int i = threadIdx.x; i < 64 * 64; i += blockDim.x) tile[i] = __hadd(tile[i], tile[i]);
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                 ::"l"(&to), "r"(x), "r"(y), "r"(data) : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
  }
}

__global__ void gather(float* out, const float* const* rows) { out[threadIdx.x] = rows[0][threadIdx.x]; }

__global__ void sample(float* out, cudaTextureObject_t texture) {
  out[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x + 100);
}

__global__ void in_graph(float* out) { out[threadIdx.x] += 1; }

template <class T>
T* to_device(const std::vector<T>& values) {
  T* memory;
  cudaMalloc(&memory, values.size() * sizeof(T));
  cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return memory;
}

template <class T>
T* wave(int count) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = i % 1021 * 0.01f - 5;
  return to_device(values);
}

template <class T>
void print_sum(const T* memory, int count) {
  std::vector<T> values(count);
  cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost);
  double sum = 0;
  for (const T value : values) sum += static_cast<float>(value);
  std::printf("%.6f\n", sum);
}

CUtensorMap map_of(__half* matrix, cuuint64_t size) {
  const cuuint64_t shape[] = {size, size}, strides[] = {2 * size};
  const cuuint32_t box[] = {64, 64}, steps[] = {1, 1};
  CUtensorMap map;
  cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, matrix, shape, strides, box, steps,
                         CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                         CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return map;
}

int main() {
  const float taps[] = {0.25f, 0.5f, 0.25f};
  cudaMemcpyToSymbol(weights, taps, sizeof taps);
  for (const int width : {1000, 2048}) {
    const Stencil s{wave<float>(width * 600), wave<float>(width * 600), width, 600, 1.5f};
    for (int i = 0; i < 3; ++i) blur<32, 1><<<dim3((width + 31) / 32, 600), 32>>>(s);
    print_sum(s.out, width * 600);
  }

  float* both = wave<float>(2002);
  fold<<<4, 256>>>(both + 1, both + 1001, 1000);

  __half *from = wave<__half>(512 * 512), *to = wave<__half>(512 * 512);
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t config{{8, 8}, {128}, 0, nullptr, &cluster, 1};
  cudaLaunchKernelEx(&config, double_tiles, map_of(from, 512), map_of(to, 512));
  print_sum(to, 512 * 512);

  float* out = wave<float>(32);
  gather<<<1, 32>>>(out, to_device(std::vector<const float*>{both}));
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {both, cudaCreateChannelDesc<float>(), 4096};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  sample<<<1, 32>>>(out, texture);

  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  in_graph<<<1, 32, 0, stream>>>(out);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&instance, graph);
  cudaGraphLaunch(instance, stream);
  print_sum(out, 32);
  return cudaDeviceSynchronize() == cudaSuccess ? 7 : 1;
}
