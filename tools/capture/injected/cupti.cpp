// The library's entry point. It turns CUPTI's callbacks into calls of the Recorder.
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

#include "base/files.hpp"
#include "base/process.hpp"
#include "runtime/cuda/toolkits.hpp"
#include "tools/capture/injected/apis.hpp"
#include "tools/capture/injected/recorder.hpp"

namespace kjit::capture {
namespace {

using runtime::cuda::DriverApi;

// A process can hold only one CUPTI, so the program's own comes first.
std::string find_cupti() {
  if (std::string loaded = runtime::loaded_library("libcupti.so"); !loaded.empty()) return loaded;
  std::vector<std::string> prefixes;
  if (const std::string cudart = runtime::loaded_library("libcudart.so"); !cudart.empty())
    prefixes.push_back(parent_path(parent_path(cudart)));
  for (const std::string& prefix : runtime::cuda::toolkit_prefixes())
    prefixes.insert(prefixes.end(), {prefix, prefix + "/extras/CUPTI"});
  if (std::string path = runtime::find_library(prefixes, "libcupti.so"); !path.empty()) return path;
  throw Error(ErrorCode::unavailable,
              "CUPTI was not found; it comes with the CUDA toolkit, so set CUDA_HOME to one, or "
              "run `conda install -c conda-forge cuda-cupti`");
}

struct Session {
  Request request = read_request(environment_variable(request_variable));
  pid_t process = ::getpid();
  std::optional<CuptiApi> cupti;
  std::optional<Recorder> recorder;
  std::mutex times_mutex;
  std::map<std::string, KernelTime> times;
};

// Never destroyed, because the program may launch kernels while it exits.
Session& session() {
  static auto* const only = new Session;
  return *only;
}

// No failure of kjit's may reach the program.
template <class Work>
void guarded(Work work) noexcept {
  try {
    try {
      work();
    } catch (const std::exception& error) {
      save_note(session().request.folder, error.what());
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kjit capture: %s\n", error.what());
  }
}

Dim3 as_size(const unsigned* sizes) { return {sizes[0], sizes[1], sizes[2]}; }

void add_attribute(LaunchCall& call, const DriverApi::LaunchAttribute& attribute) {
  if (attribute.id == DriverApi::launch_cluster_dimension && attribute.value[0] != 0)
    call.geometry.cluster = as_size(attribute.value.data());
  if (attribute.id == DriverApi::launch_cooperative)
    call.geometry.cooperative = attribute.value[0] != 0;
  if (attribute.id == DriverApi::launch_programmatic) call.geometry.pdl = attribute.value[0] != 0;
  if (attribute.id == DriverApi::launch_carve_out)
    call.geometry.carve_out = static_cast<std::int32_t>(attribute.value[0]);
}

LaunchCall read_launch(unsigned id, const CuptiApi::DriverCall& made) {
  LaunchCall call;
  if (id == CuptiApi::launch_ex || id == CuptiApi::launch_ex_per_thread) {
    const auto& [config, function, arguments, extra] =
        *static_cast<const CuptiApi::LaunchExParameters*>(made.parameters);
    call = {made.symbol,
            function,
            {as_size(config->grid.data()), as_size(config->block.data()), config->shared_bytes},
            config->stream,
            arguments,
            extra};
    for (unsigned i = 0; i < config->attribute_count; ++i)
      add_attribute(call, config->attributes[i]);
  } else {
    const auto& plain = *static_cast<const CuptiApi::LaunchParameters*>(made.parameters);
    call = {made.symbol,
            plain.function,
            {as_size(plain.grid.data()), as_size(plain.block.data()), plain.shared_bytes},
            plain.stream,
            plain.arguments};
    if (id == CuptiApi::launch || id == CuptiApi::launch_per_thread) {
      call.extra = plain.extra;
    } else {
      call.geometry.cooperative = true;
    }
  }
  if (call.stream == nullptr &&
      (id == CuptiApi::launch_per_thread || id == CuptiApi::launch_ex_per_thread ||
       id == CuptiApi::launch_cooperative_per_thread))
    call.stream = runtime::as_pointer(InspectionApi::per_thread_stream);
  return call;
}

void on_callback(void* /*user*/, unsigned domain, unsigned id, const void* data) {
  thread_local std::optional<PendingLaunch> pending;
  guarded([&] {
    Recorder& recorder = session().recorder.value();
    if (domain == CuptiApi::resource_domain) {
      const CuptiApi::Module& module = *static_cast<const CuptiApi::Resource*>(data)->module;
      return recorder.add_cubin({module.cubin, module.cubin_bytes});
    }
    const auto& made = *static_cast<const CuptiApi::DriverCall*>(data);
    const bool has_succeeded = made.site != CuptiApi::on_entry && *made.status == 0;
    if (id == CuptiApi::encode_tensor_map) {
      if (has_succeeded)
        recorder.add_tensor_map(
            *static_cast<const CuptiApi::TensorMapParameters*>(made.parameters));
    } else if (made.site == CuptiApi::on_entry) {
      pending.reset();
      if (made.symbol != nullptr) pending = recorder.begin(read_launch(id, made));
    } else if (auto launched = std::exchange(pending, std::nullopt); launched && has_succeeded) {
      recorder.finish(std::move(*launched));
    }
  });
}

void record_launches(const CuptiApi& cupti) {
  session().recorder.emplace(session().request);
  void* subscriber = cupti.subscribe.get(on_callback, nullptr);
  cupti.enable_callback(1, subscriber, CuptiApi::resource_domain, CuptiApi::module_loaded);
  for (const unsigned id :
       {CuptiApi::launch, CuptiApi::launch_per_thread, CuptiApi::launch_cooperative,
        CuptiApi::launch_cooperative_per_thread, CuptiApi::launch_ex,
        CuptiApi::launch_ex_per_thread, CuptiApi::encode_tensor_map})
    cupti.enable_callback(1, subscriber, CuptiApi::driver_domain, id);
}

void give_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* max_records) {
  *bytes = std::size_t{4} << 20;
  *buffer = static_cast<std::uint8_t*>(std::malloc(*bytes));
  *max_records = 0;
}

void take_buffer(void* /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                 std::size_t /*bytes*/, std::size_t used_bytes) {
  guarded([&] {
    const std::scoped_lock lock(session().times_mutex);
    CuptiApi::KernelActivity* record = nullptr;
    while (session().cupti.value().next_record.unchecked(buffer, used_bytes, &record) == 0) {
      if (record->kind != CuptiApi::kernel_activity) continue;
      KernelTime& time = session().times[record->symbol];
      ++time.launches;
      if (record->end_ns > record->start_ns) time.total_ns += record->end_ns - record->start_ns;
    }
  });
  std::free(buffer);
}

void save_times_at_exit() {
  guarded([] {
    if (::getpid() != session().process) return;  // a child of fork() has its parent's records
    session().cupti.value().flush(CuptiApi::flush_forced);
    const std::scoped_lock lock(session().times_mutex);
    std::vector<KernelTime> times;
    for (const auto& [symbol, time] : session().times)
      times.push_back({symbol, time.launches, time.total_ns});
    save_times(session().request.folder, times);
  });
}

void time_kernels(const CuptiApi& cupti) {
  cupti.register_buffers(give_buffer, take_buffer);
  cupti.enable_activity(CuptiApi::kernel_activity);
  std::atexit(save_times_at_exit);
}

}  // namespace
}  // namespace kjit::capture

// The driver calls this as it starts, in the library that CUDA_INJECTION64_PATH names.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  using namespace kjit::capture;
  guarded([] {
    if (session().cupti) return;
    save_start(session().request.folder);
    const CuptiApi& cupti = session().cupti.emplace(find_cupti());
    (session().request.pattern.empty() ? time_kernels : record_launches)(cupti);
  });
  return 1;
}
