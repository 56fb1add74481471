#include <cmath>
#include <numeric>

#include "tests/support/sandbox.hpp"

// The same kernels and the same expectations on host and on a GPU, which keeps the dialect honest.
namespace kjit::test {
namespace {

using Dialect = EachDevice;

TEST_P(Dialect, BarriersOrderStaticAndLargeDynamicSharedMemory) {
  const Kernel kernel = compile(R"(
    template <class T> __device__ T* dynamic() { extern __shared__ __align__(16) unsigned char bytes[]; return reinterpret_cast<T*>(bytes); }
    __global__ void k(int* y, int count) {
      __shared__ int mine[96];
      const int t = threadIdx.x + 32 * threadIdx.y;
      mine[t] = t + 1000 * blockIdx.z;
      for (int i = t; i < count; i += 96) dynamic<int>()[i] = i;
      const int odd = __syncthreads_count(t % 2);
      y[96 * blockIdx.z + t] = mine[95 - t] + dynamic<int>()[count - 1 - t] + odd;
    })",
                                "k");
  constexpr int count = 25'000;  // 100 KB
  const auto y = device().output<int>(192);
  device().launch(kernel.bind({{1, 1, 2}, {32, 3}, 4L * count}, y, count));
  const std::vector<int> got = y.download();
  for (int i = 0; i < 192; ++i)
    ASSERT_EQ(got[i], 95 - i % 96 + i / 96 * 1000 + count - 1 - i % 96 + 48) << i;
}

TEST_P(Dialect, ShufflesAndVotesRespectWidthsMasksAndReturnedThreads) {
  const Kernel kernel = compile(R"(
    __global__ void k(int* y) {
      const int t = threadIdx.x;
      y += 7 * t;
      y[0] = __shfl_sync(~0u, t, 3, 8);
      y[1] = __shfl_up_sync(~0u, t, 2, 16);
      y[2] = __shfl_down_sync(~0u, t, 5);
      y[3] = __shfl_xor_sync(~0u, 0.5 * t, 1) * 2;
      y[4] = t % 2 ? __ballot_sync(0xaaaaaaaa, t % 32 < 4) : __reduce_add_sync(0x55555555, 1);
      y[5] = y[6] = 0;
      if (t >= 48) return;
      y[5] = __all_sync(t < 32 ? ~0u : 0xffff, t != 5);
      y[6] = __syncthreads_or(t == 47);
    })",
                                "k");
  const auto y = device().output<int>(7L * 64);
  device().launch(kernel.bind({1, 64}, y));
  const std::vector<int> got = y.download();
  for (int t = 0; t < 64; ++t) {
    EXPECT_THAT(std::vector(got.begin() + 7L * t, got.begin() + 7L * (t + 1)),
                ElementsAre(t / 8 * 8 + 3, t % 16 >= 2 ? t - 2 : t, t % 32 < 27 ? t + 5 : t, t ^ 1,
                            t % 2 != 0 ? 10 : 16, t >= 32 && t < 48, t < 48))
        << t;
  }
}

TEST_P(Dialect, AtomicsHoldAcrossBlocks) {
  const Kernel kernel = compile(R"(
    __global__ void k(unsigned* y, float* sum) {
      const unsigned t = blockIdx.x * blockDim.x + threadIdx.x;
      atomicAdd(y, 1);
      atomicMax(y + 1, t);
      atomicOr(y + 2, 1u << t % 8);
      atomicInc(y + 3, 999);
      for (unsigned seen = 0, was; (was = atomicCAS(y + 4, seen, seen + 2)) != seen && t < 64;) seen = was;
      atomicAdd(sum, 0.5f);
    })",
                                "k");
  const auto y = device().inout<unsigned>(5);
  const auto sum = device().inout<float>(1);
  device().launch(kernel.bind({200, 64}, y, sum));
  EXPECT_THAT(y.download(), ElementsAre(12800, 12799, 255, 800, ::testing::Ge(126U)));
  EXPECT_THAT(sum.download(), ElementsAre(6400));
}

TEST_P(Dialect, NarrowFloatsAndVectorsRoundAsTheClientDoes) {
  const Kernel kernel = compile(R"(
    #include <cuda_bf16.h>
    #include <cuda_fp16.h>
    #include <cuda_fp8.h>
    __global__ void k(float4* y, const float* x) {
      const float v = x[threadIdx.x];
      const __half2 pair = __hmul2(__floats2half2_rn(v, 1), __float2half2_rn(2));
      y[threadIdx.x] = make_float4(__half22float2(pair).x, __bfloat162float(__float2bfloat16(v)),
                                   float(__nv_fp8_e4m3(v)), float(__nv_fp8_e5m2(v)));
    })",
                                "k");
  const auto x = device().buffer<float>(512, normal(0, 300));
  const auto y = device().output<float>(2048);
  device().launch(kernel.bind({1, 512}, y, x));
  std::vector<float> wanted;
  for (const float v : x.download()) {
    wanted.insert(wanted.end(), {2 * static_cast<float>(f16(v)), static_cast<float>(bf16(v)),
                                 static_cast<float>(f8e4m3(v)), static_cast<float>(f8e5m2(v))});
  }
  EXPECT_EQ(y.download(), wanted);
}

TEST_P(Dialect, FillsHaveTheirDistributionsAndDependOnlyOnSeedNameAndIndex) {
  const std::vector<double> values =
      device().buffer<double>(200'000, normal(3, 2), {"x"}).download();
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / 200'000;
  EXPECT_NEAR(mean, 3, 0.02);
  EXPECT_NEAR(
      std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / 200'000 - mean * mean,
      4, 0.06);
  EXPECT_NEAR(static_cast<double>(std::count_if(values.begin(), values.end(),
                                                [](double v) { return std::abs(v - 3) > 4; })),
              9100, 400);

  Device host = client().open_device(Backend::host);
  EXPECT_EQ(host.buffer<double>(5000, normal(3, 2), {"x"}).download(),
            std::vector(values.begin(), values.begin() + 5000));
  EXPECT_EQ(device().buffer<bf16>(9, normal(3, 2), {"x"}).download()[8].bits, bf16(values[8]).bits);
  EXPECT_NE(device().buffer<double>(1, normal(3, 2), {"y"}).download()[0], values[0]);
  EXPECT_NE(device().buffer<double>(1, normal(3, 2), {"x", true, 1}).download()[0], values[0]);

  const std::vector<std::int8_t> dice =
      device().buffer<std::int8_t>(1000, randint(-3, 3)).download();
  EXPECT_EQ(*std::min_element(dice.begin(), dice.end()), -3);
  EXPECT_EQ(*std::max_element(dice.begin(), dice.end()), 2);
  EXPECT_THAT(device().buffer<float>(1000, uniform(5, 6)).download(),
              ::testing::Each(::testing::FloatNear(5.5F, 0.5F)));
  EXPECT_THAT(error_of([&] { device().buffer<std::uint8_t>(1, randint(0, 257)); }).what(),
              HasSubstr("u8 cannot hold"));
}

KJIT_FOR_EACH_DEVICE(Dialect);

using HostOnly = Sandbox;

TEST_F(HostOnly, WritingPastDynamicSharedMemoryIsAFault) {
  Device device = client().open_device(Backend::host);
  const Kernel kernel = client().compile(
      Source::text("__global__ void k() { extern __shared__ int s[]; s[threadIdx.x] = 1; }"), "k",
      device.target());
  EXPECT_EQ(kernel.info().shared_bytes, 0U);
  device.launch(kernel.bind({1, 32, 128}));
  EXPECT_THAT(error_of([&] {
                device.launch(kernel.bind({1, 32, 124}));
              }).what(),
              HasSubstr("past the 124 bytes"));
}

TEST_F(HostOnly, ThreadsThatWaitForEachOtherForEverAreAFault) {
  Device device = client().open_device(Backend::host);
  const Kernel kernel = client().compile(
      Source::text("__global__ void k() { if (threadIdx.x) __syncthreads(); else __syncwarp(); }"),
      "k", device.target());
  EXPECT_THAT(error_of([&] { device.launch(kernel.bind({1, 32})); }).what(), HasSubstr("deadlock"));
}

}  // namespace
}  // namespace kjit::test
