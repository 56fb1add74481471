#include "tools/smoke/smoke.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <future>

namespace kjit::smoke {
namespace {

constexpr std::uint64_t mebibyte = 1 << 20;

std::string remedy_for(std::string_view backend) {
  if (backend == "cuda") {
    return "Install NVIDIA's driver, until nvidia-smi lists the GPU, and a CUDA toolkit with "
           "NVRTC; "
           "KJIT_CUDA_PATH names one in an unusual place. Check CUDA_VISIBLE_DEVICES, and give a "
           "container the GPU.";
  }
  if (backend == "hip") {
    return "Install the amdgpu driver and ROCm 6, until rocminfo lists the GPU; KJIT_HIP_PATH "
           "names a ROCm in "
           "an unusual place. Check HIP_VISIBLE_DEVICES, and that you may open /dev/kfd.";
  }
  return "Install a C++ compiler, such as g++.";
}

Device open_or_advise(Client& client, Backend backend, std::uint32_t index) try {
  return client.open_device(backend, index);
} catch (const Error& error) {
  if (error.code() != ErrorCode::unavailable) throw;
  throw Error(error.code(), fmt::format("{}\n{}", error.what(), remedy_for(to_string(backend))));
}

std::string capability_fingerprint(const DeviceInfo& device, const std::string& compiler) {
  const std::string text = fmt::format(
      "{}|{}|{}|{}|{}|{}|{}|{}", to_string(device.backend), device.name, device.arch,
      device.multiprocessors, device.cache_bytes, device.max_shared_bytes, device.driver, compiler);
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

// If an operator was also run at a size larger than the cache, that rate is used.
Rates rates_of(const Findings& findings) {
  Rates rates;
  for (const std::vector<sweep::Result>* results : {&findings.operators, &findings.streaming}) {
    for (const sweep::Result& result : *results) {
      if (!passed(result)) continue;
      const Timing& timing = result.timing.value();
      rates[result.kernel] =
          timing.tflop_per_s > 0 ? timing.tflop_per_s * 1e6 : timing.gb_per_s * 1e3;
    }
  }
  return rates;
}

}  // namespace

bool passed(const sweep::Result& result) {
  return result.status == sweep::Status::ok && result.checked && result.timing;
}

std::size_t Findings::failures() const {
  return (timer.passed() ? 0 : 1) + operators.size() + streaming.size() -
         std::count_if(operators.begin(), operators.end(), passed) -
         std::count_if(streaming.begin(), streaming.end(), passed);
}

double Findings::step_ms() const {
  double total = 0;
  for (const Component& component : estimate) total += component.time_ms;
  return total;
}

double Findings::share_of_copy(const sweep::Result& result) const {
  return result.timing ? result.timing->gb_per_s / copies.back().rates.on_device : 0;
}

Findings run_smoke(Client& client, const std::string& folder, const Model& model, Backend backend,
                   std::uint32_t index, sweep::Observer& observer) {
  const auto started = std::chrono::steady_clock::now();
  // From a cold cache each of these takes a second or more, so they run in parallel on other
  // connections.
  auto listed = std::async(std::launch::async, [] { return Client().devices(); });
  const auto oracle_ready =
      std::async(std::launch::async, [] { Client().open_device(Backend::host); });
  Device device = open_or_advise(client, backend, index);
  const bool is_on_cpu = device.info().runs_on_cpu();
  const auto compiled_ahead = std::async(std::launch::async, [&, target = device.target()] {
    if (is_on_cpu) return;
    sweep::Sweep::file(folder + "/streaming.toml",
                       {.backend = target.backend, .arch = target.arch, .compile_only = true})
        .run();
  });

  const Kernel spin = client.compile(Source::file(folder + "/spin.cu"), "spin", device.target());

  Findings findings{.device = device.info(), .model = model};
  for (const auto& [name, reason] : listed.get().unavailable)
    findings.unusable.push_back({name, reason, remedy_for(name)});

  const auto run = [&](const std::string& name, bool time_oracles) {
    sweep::SweepOptions options;
    if (is_on_cpu) options.cache = CacheMode::warm;  // these sizes would need hundreds of copies
    // Probes would take most of the time, and they test a kernel, not the machine.
    const sweep::SweepResult result =
        sweep::Sweep::file(fmt::format("{}/{}", folder, name), options)
            .unprobed_and_unstored()
            .run(device, {.observer = &observer, .time_oracles = time_oracles});
    findings.compiler = result.compiler;
    for (const std::string& warning : result.warnings) {
      if (std::find(findings.warnings.begin(), findings.warnings.end(), warning) ==
          findings.warnings.end())
        findings.warnings.push_back(warning);
    }
    return result.problems.at(0).results;
  };
  findings.operators = run(is_on_cpu ? "smoke_host.toml" : "smoke.toml", true);
  if (!is_on_cpu) findings.streaming = run("streaming.toml", false);
  findings.timer = check_timer(device, spin);
  findings.fingerprint = capability_fingerprint(findings.device, findings.compiler);

  const std::uint64_t past_cache = std::max(256 * mebibyte, 4 * findings.device.cache_bytes);
  for (const std::uint64_t bytes :
       {64 * mebibyte, std::min(past_cache, findings.device.memory_bytes / 8)})
    findings.copies.push_back({bytes, device.measure_copies(bytes)});
  findings.estimate = estimate_step(model, rates_of(findings));
  findings.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  return findings;
}

}  // namespace kjit::smoke
