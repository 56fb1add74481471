#include "spec/plan/occupancy.hpp"

#include <random>

#include "tests/support/sandbox.hpp"

#if __has_include(<cuda_occupancy.h>)
#include <cuda_occupancy.h>
#endif

namespace kjit::test {
namespace {

TEST(Occupancy, AgreesWithNvidiasCalculator) {
#if __has_include(<cuda_occupancy.h>)
  struct Gpu {
    int major, minor, threads, shared_kib;
  };
  std::mt19937 random(1);
  for (const auto [major, minor, threads, shared_kib] : {Gpu{7, 0, 2048, 96},
                                                         {7, 5, 1024, 64},
                                                         {8, 0, 2048, 164},
                                                         {8, 6, 1536, 100},
                                                         {8, 9, 1536, 100},
                                                         {9, 0, 2048, 228},
                                                         {10, 0, 2048, 228},
                                                         {12, 0, 1536, 100}}) {
    cudaOccDeviceProp gpu;
    gpu.computeMajor = major;
    gpu.computeMinor = minor;
    gpu.maxThreadsPerBlock = 1024;
    gpu.maxThreadsPerMultiprocessor = threads;
    gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
    gpu.warpSize = 32;
    gpu.sharedMemPerBlock = 48 << 10;
    gpu.sharedMemPerMultiprocessor = shared_kib << 10;
    gpu.reservedSharedMemPerBlock = major >= 8 ? 1024 : 0;
    gpu.sharedMemPerBlockOptin = gpu.sharedMemPerMultiprocessor - gpu.reservedSharedMemPerBlock;
    gpu.numSms = 1;
    for (int trial = 0; trial < 300; ++trial) {
      const auto registers = static_cast<std::uint32_t>(8 + random() % 240);
      const auto block = static_cast<int>(1 + random() % (trial % 2 == 0 ? 1024 : 64));
      const auto shared = static_cast<int>(trial % 3 == 0 ? 0 : random() % 60'000);
      cudaOccFuncAttributes kernel;
      kernel.maxThreadsPerBlock = 1024;
      kernel.numRegs = static_cast<int>(registers);
      kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
      kernel.maxDynamicSharedSizeBytes = shared;
      cudaOccResult theirs{};
      const cudaOccDeviceState state;
      ASSERT_EQ(
          cudaOccMaxActiveBlocksPerMultiprocessor(&theirs, &gpu, &kernel, &state, block, shared),
          CUDA_OCC_SUCCESS);
      const auto ours = spec::occupancy_of("sm_" + std::to_string(10 * major + minor),
                                           static_cast<std::uint32_t>(gpu.sharedMemPerBlockOptin),
                                           {.registers = registers}, {1, block, shared});
      ASSERT_EQ(ours.value().blocks, theirs.activeBlocksPerMultiprocessor)
          << major << minor << " " << registers << " " << block << " " << shared;
    }
  }
#else
  lacking("cuda_occupancy.h was not found");
#endif
}

}  // namespace
}  // namespace kjit::test
