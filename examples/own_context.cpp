// Runs the tuned int4 GEMM as a production program would: in its own CUDA context, on its own
// stream and memory. kjit only says which configuration, and hands over the binaries.
//
//   kjit sweep kernel_sources/quantized/int4.toml --set M=8
//   example_own_context
#include <cuda.h>

#include <bit>
#include <cstdint>
#include <iostream>
#include <kjit/kjit.hpp>
#include <vector>

namespace {

void check(CUresult status) {
  if (status == CUDA_SUCCESS) return;
  const char* name = "an unknown CUDA error";
  cuGetErrorName(status, &name);
  throw std::runtime_error(name);
}

// The context owns what these make, and frees it all when it is released.
template <class T>
CUdeviceptr upload(const std::vector<T>& values) {
  CUdeviceptr pointer = 0;
  check(cuMemAlloc(&pointer, values.size() * sizeof(T)));
  check(cuMemcpyHtoD(pointer, values.data(), values.size() * sizeof(T)));
  return pointer;
}

template <class... Arguments>
void launch(const kjit::Tuned::Step& step, CUstream stream, Arguments... arguments) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(cuModuleLoadData(&module, step.kernel.binary().data()));
  check(cuModuleGetFunction(&function, module, step.kernel.info().lowered_name.c_str()));
  const auto size = [](std::int64_t value) { return static_cast<unsigned>(value); };
  const auto& [grid, block, shared_bytes, cluster] = step.geometry;
  check(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                           static_cast<int>(shared_bytes)));
  void* pointers[] = {&arguments...};
  CUlaunchAttribute clustered{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {}, {}};
  clustered.value.clusterDim = {size(cluster.x), size(cluster.y), size(cluster.z)};
  const CUlaunchConfig config{size(grid.x),       size(grid.y),
                              size(grid.z),       size(block.x),
                              size(block.y),      size(block.z),
                              size(shared_bytes), stream,
                              &clustered,         size(cluster.volume() > 1 ? 1 : 0)};
  check(cuLaunchKernelEx(&config, function, pointers, nullptr));
}

constexpr std::size_t m = 8;
constexpr std::size_t n = 5120;
constexpr std::size_t k = 5120;

CUtensorMap map_of(void* activations) {
  const cuuint64_t shape[] = {k, m};
  const cuuint64_t strides[] = {k};
  const cuuint32_t box[] = {128, 16};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map;
  check(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, activations, shape, strides,
                               box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                               CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                               CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

// With every activation and scale at 1, and one code down each column, C is that code less 8.
std::vector<kjit::bf16> multiply(const kjit::Tuned& tuned) {
  std::vector<unsigned> codes(n * k / 8);
  for (std::size_t i = 0; i < codes.size(); ++i)
    codes[i] = static_cast<unsigned>(i / (k / 8) % 16) * 0x11111111U;
  const kjit::Geometry& geometry = tuned.steps.at(0).geometry;
  const CUdeviceptr plain = upload(codes);
  const CUdeviceptr scales = upload(std::vector(n * k / 128, kjit::f16(1)));
  const CUdeviceptr packed = upload(std::vector<char>(n * k / 2 + 2 * n * k / 128));
  const CUdeviceptr a = upload(std::vector(m * k, kjit::f8e4m3(1)));
  const CUdeviceptr row_scales = upload(std::vector(m, 1.0F / k));
  const CUdeviceptr partials =
      upload(std::vector<float>(geometry.grid.volume() * geometry.block.volume() * 8));
  const CUdeviceptr arrivals = upload(std::vector<unsigned>(geometry.grid.volume()));
  std::vector<kjit::bf16> c(m * n);
  const CUdeviceptr out = upload(c);

  CUstream stream = nullptr;
  check(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  launch(tuned.setup.at(0), stream, packed, plain, scales, int{n}, int{k});
  launch(tuned.steps.at(0), stream, out, map_of(std::bit_cast<void*>(a)), row_scales, packed,
         partials, arrivals, int{m}, int{n}, int{k});
  check(cuStreamSynchronize(stream));
  check(cuMemcpyDtoH(c.data(), out, c.size() * sizeof(kjit::bf16)));
  return c;
}

}  // namespace

int main() try {
  kjit::Client client;
  const kjit::DeviceInfo gpu = client.devices().devices.at(0);
  if (!gpu.arch.starts_with("sm_90")) throw std::runtime_error("this needs an H100 or H200");
  const std::optional<kjit::Tuned> tuned =
      client.best(gpu, {.job = "int4", .problem = "M=8 N=5120 K=5120"});
  if (!tuned) throw std::runtime_error("run kernel_sources/quantized/int4.toml on this GPU first");

  CUdevice device = 0;
  CUcontext context = nullptr;
  check(cuInit(0));
  check(cuDeviceGet(&device, static_cast<int>(gpu.index)));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  const std::vector<kjit::bf16> c = multiply(*tuned);
  check(cuDevicePrimaryCtxRelease(device));

  std::size_t wrong = 0;
  for (std::size_t i = 0; i < c.size(); ++i)
    wrong += static_cast<std::size_t>(static_cast<float>(c[i]) != static_cast<float>(i % 16) - 8);
  std::cout << tuned->steps[0].kernel.entry() << ", tuned at " << tuned->time_us << " us: " << wrong
            << " of " << c.size() << " outputs are wrong\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
