#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/text.hpp"
#include "daemon/backends/backends.hpp"
#include "daemon/backends/hip/hiprtc_compiler.hpp"

namespace kjit::backends::hip {
namespace {

using device::Address;
using device::as_address;
using device::as_pointer;

const RuntimeApi& runtime() {
  static const RuntimeApi api(find_rocm_library("libamdhip64.so"));
  return api;
}

class HipKernel final : public device::Function {
 public:
  HipKernel(const RuntimeApi::Properties& gpu, void* stream, std::string binary,
            const KernelInfo& info)
      : gpu_(gpu),
        stream_(stream),
        binary_(std::move(binary)),
        module_(own(runtime().load_module.get(binary_.data()), runtime().unload_module)),
        function_(runtime().function.get(module_.get(), info.lowered_name.c_str())),
        max_threads_(
            runtime().function_attribute.get(RuntimeApi::function_max_threads, function_)) {}

  void launch(const Geometry& geometry, device::Arguments& arguments) override {
    const auto& [grid, block, shared_bytes, cluster] = geometry;
    if (cluster.volume() > 1) throw Error(ErrorCode::unsupported, "HIP has no clusters");
    if (grid.x * block.x > UINT_MAX) {
      throw Error(ErrorCode::launch_error, "HIP allows fewer than 2^32 threads along a dimension");
    }
    // HIP would answer hipErrorLaunchFailure, which is also its word for a fault.
    if (block.volume() > max_threads_) {
      throw Error(ErrorCode::launch_error,
                  concat("a block of ", block.volume(), " threads is over the ", max_threads_,
                         " that this kernel's launch bounds allow"));
    }
    const auto narrow = [](std::int64_t size) { return static_cast<unsigned>(size); };
    runtime().launch(function_, narrow(grid.x), narrow(grid.y), narrow(grid.z), narrow(block.x),
                     narrow(block.y), narrow(block.z), narrow(shared_bytes), stream_,
                     arguments.pointers(), nullptr);
  }

  std::optional<device::Region> variable(const std::string& lowered_name) override {
    void* address = nullptr;
    std::size_t bytes = 0;
    if (runtime().global.unchecked(&address, &bytes, module_.get(), lowered_name.c_str()) != 0) {
      return std::nullopt;
    }
    return device::Region{as_address(address), bytes};
  }

  double occupancy(const Geometry& geometry) override {
    const auto threads = static_cast<int>(geometry.block.volume());
    const int blocks = runtime().resident_blocks.get(function_, threads, geometry.shared_bytes);
    const int whole_waves =
        (threads + gpu_.wavefront_size - 1) / gpu_.wavefront_size * gpu_.wavefront_size;
    return 1.0 * blocks * whole_waves / gpu_.max_threads_per_multiprocessor;
  }

 private:
  const RuntimeApi::Properties& gpu_;
  void* stream_;
  std::string binary_;  // HIP does not promise to copy it
  Owned module_;
  void* function_;
  int max_threads_;
};

class HipDevice final : public device::Device {
 public:
  explicit HipDevice(const DeviceInfo& info)
      : Device(info), gpu_(runtime().properties.get(static_cast<int>(info.index))) {
    runtime().set_device(static_cast<int>(info.index));
    stream_ = runtime().create_stream.get(RuntimeApi::stream_non_blocking);
    start_ = runtime().create_event.get();
    stop_ = runtime().create_event.get();
  }

  Address allocate(std::uint64_t bytes) override {
    return as_address(runtime().allocate.get(bytes));
  }
  void free(device::Region region) noexcept override {
    runtime().free.unchecked(as_pointer(region.address));
  }

  Owned allocate_pinned(std::uint64_t bytes) override {
    return own(runtime().allocate_pinned.get(bytes, 0), runtime().free_pinned);
  }

  std::uint64_t free_bytes() override {
    std::size_t total = 0;
    return runtime().memory_info.get(&total);
  }

  void upload(Address to, std::string_view bytes) override {
    runtime().upload(as_pointer(to), bytes.data(), bytes.size(), stream_);
    synchronize();
  }

  void download(Address from, std::span<char> bytes) override {
    runtime().download(bytes.data(), as_pointer(from), bytes.size(), stream_);
    synchronize();
  }

  void copy(Address to, Address from, std::uint64_t bytes) override {
    runtime().copy(as_pointer(to), as_pointer(from), bytes, stream_);
  }

  void set(device::Region region, std::uint8_t byte) override {
    runtime().set(as_pointer(region.address), byte, region.bytes, stream_);
  }

  void synchronize() override { runtime().synchronize(stream_); }
  void* stream() override { return stream_; }

  std::unique_ptr<device::Function> load(const std::string& binary,
                                         const KernelInfo& info) override {
    return std::make_unique<HipKernel>(gpu_, stream_, binary, info);
  }

  // The events go around the graph, which needs nothing of HIP's graphs but kernel nodes.
  device::Replay record(const device::Work& untimed, const device::Work& timed) override {
    void* graph = nullptr;
    runtime().begin_capture(stream_, RuntimeApi::capture_relaxed);
    try {
      timed();
    } catch (const Error&) {
      if (runtime().end_capture.unchecked(stream_, &graph) == 0)
        runtime().destroy_graph.unchecked(graph);
      throw;
    }
    runtime().end_capture(stream_, &graph);
    const Owned owner = own(graph, runtime().destroy_graph);
    return [this, untimed,
            instance = own(runtime().instantiate.get(graph, 0), runtime().destroy_instance)] {
      untimed();
      runtime().record_event(start_, stream_);
      runtime().launch_graph(instance.get(), stream_);
      runtime().record_event(stop_, stream_);
      synchronize();
      return std::chrono::duration<double, std::milli>(runtime().elapsed_ms.get(start_, stop_));
    };
  }

 private:
  RuntimeApi::Properties gpu_;
  void* stream_ = nullptr;
  void* start_ = nullptr;
  void* stop_ = nullptr;
};

// HIP reports only the L2. These families have an Infinity Cache behind it, of at most this size.
std::uint64_t last_level_bytes(std::string_view arch, std::uint64_t l2_bytes) {
  constexpr std::pair<std::string_view, std::uint64_t> infinity_mib[] = {
      {"gfx94", 256}, {"gfx95", 256}, {"gfx103", 128}, {"gfx11", 96}, {"gfx12", 64}};
  for (const auto& [family, mib] : infinity_mib) {
    if (arch.starts_with(family)) return std::max(l2_bytes, mib << 20);
  }
  return l2_bytes;
}

DeviceInfo describe_amd_gpu(int index) {
  const RuntimeApi::Properties gpu = runtime().properties.get(index);
  const int version = runtime().version.get();
  std::string uuid = "AMD-";
  for (const unsigned char byte : runtime().device_uuid.get(index))
    uuid += fmt::format("{:02x}", byte);
  return {.backend = Backend::hip,
          .index = static_cast<std::uint32_t>(index),
          .name = gpu.name.data(),
          .arch = gpu.arch.data(),  // with its features: "gfx942:sramecc+:xnack-"
          .uuid = uuid,
          .driver = fmt::format("HIP {}.{}.{}", version / 10'000'000, version / 100'000 % 100,
                                version % 100'000),
          .memory_bytes = gpu.memory_bytes,
          .cache_bytes = last_level_bytes(gpu.arch.data(), gpu.l2_cache_bytes),
          .multiprocessors = static_cast<std::uint32_t>(gpu.multiprocessors),
          .max_shared_bytes = static_cast<std::uint32_t>(gpu.shared_bytes_per_block)};
}

std::vector<DeviceInfo> list_amd_gpus() {
  if (const int status = runtime().init.unchecked(0); status != 0) {
    throw Error(ErrorCode::unavailable,
                concat("no AMD GPU or driver: hipInit: ", runtime().error_name.unchecked(status)));
  }
  std::vector<DeviceInfo> gpus(runtime().device_count.get());
  for (int i = 0; i < std::ssize(gpus); ++i) gpus[i] = describe_amd_gpu(i);
  return gpus;
}

}  // namespace
}  // namespace kjit::backends::hip

namespace kjit::backends {

const Implementation hip_backend{
    []() -> std::unique_ptr<compile::Compiler> { return std::make_unique<hip::HiprtcCompiler>(); },
    [] { hip::find_rocm_library("libhiprtc.so"); }, hip::list_amd_gpus,
    [](const DeviceInfo& info) -> std::unique_ptr<device::Device> {
      return std::make_unique<hip::HipDevice>(info);
    }};

}  // namespace kjit::backends
