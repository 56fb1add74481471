#include "tools/diagnosis/foreground.hpp"

#include <fmt/core.h>
#include <cmath>

#include <map>

#include "base/files.hpp"
#include "base/reject.hpp"
#include "client/daemon_start.hpp"
#include "runtime/context.hpp"
#include "runtime/launch.hpp"
#include "runtime/library_function.hpp"
#include "spec/data/npy.hpp"
#include "spec/expr/elements.hpp"
#include "spec/plan/keys.hpp"
#include "sweep/check/checker.hpp"
#include "sweep/compile/compile_stage.hpp"
#include "sweep/compile/loaded_sweep.hpp"
#include "sweep/run/device_choice.hpp"
#include "tools/diagnosis/choice.hpp"

namespace kjit::diagnosis {
namespace {

using namespace sweep;

// A configuration's buffers and kernels in this process's own context. Each buffer is one
// allocation of its exact size, so that compute-sanitizer sees any access beyond it.
class LocalLaunch {
 public:
  LocalLaunch(const DeviceInfo& device, const spec::Configuration& configuration,
              CompiledKernels& kernels)
      : backend_(device.backend),
        configuration_(configuration),
        kernels_(kernels),
        current_(runtime::use_device(backend_, device.index)),
        context_(runtime::use_current_context(backend_)),
        stream_(context_->create_stream()) {}

  void add_buffers(const LaunchPlan& plan, Workspace& workspace) {
    std::vector<std::string> added;
    for (const std::string& name : plan.buffers) {
      if (memory_.contains(name)) continue;
      memory_[added.emplace_back(name)] = context_->allocate_zeros(spec_of(name).size_bytes());
    }
    for (const std::string& name : added) {
      const spec::PlannedBuffer& planned = configuration_.buffers.at(name);
      std::string contents =
          planned.pointers.empty() ? contents_of(workspace.make_buffer(planned)) : "";
      for (const auto& [target, offset] : planned.pointers) {
        const auto address =
            static_cast<std::int64_t>(address_of(target) + offset * size_of(spec_of(target).type));
        contents += spec::encode_element(ElementType::u64, {address});
      }
      runtime::upload(backend_, address_of(name), contents, stream_.get());
    }
  }

  void run(const LaunchPlan& plan, std::span<const LaunchPlan::Step> steps) {
    const runtime::FindBuffer find_buffer = [&](LaunchPlan::Id id) {
      return runtime::BoundBuffer{spec_of(plan.buffers.at(id)), address_of(plan.buffers.at(id))};
    };
    const runtime::Launch launch(
        context_->driver(), steps,
        [&](LaunchPlan::Id id) -> runtime::Function& { return load(plan.functions.at(id)); },
        find_buffer);
    runtime::Launch::Packed packed;
    launch.pack(find_buffer, packed);
    launch.set_symbols(stream_.get());
    launch.run(packed, stream_.get());
    runtime::synchronize(backend_, stream_.get());
  }

  std::string contents(const std::string& name) const {
    return runtime::download(backend_, address_of(name), spec_of(name).size_bytes(), stream_.get());
  }

 private:
  const BufferSpec& spec_of(const std::string& name) const {
    return configuration_.buffers.at(name).spec;
  }

  runtime::Address address_of(const std::string& name) const {
    return runtime::as_address(memory_.at(name).get());
  }

  runtime::Function& load(const Code& code) {
    const auto* call = code.get_if<LibraryCall>();
    if (call != nullptr && is_built_in_library(call->library))
      reject("kjit run cannot call {}; use kjit sweep --check-only", call->library);
    std::unique_ptr<runtime::Function>& function = functions_[spec::key_of(code)];
    if (function) return *function;
    const Kernel kernel = kernels_.kernel(code);
    function = call != nullptr ? runtime::load_library_function(call->library, code.entry)
                               : context_->driver().load(kernel.binary(), kernel.info());
    return *function;
  }

  Backend backend_;
  const spec::Configuration& configuration_;
  CompiledKernels& kernels_;
  runtime::Owned current_;
  std::unique_ptr<runtime::Context> context_;
  runtime::Owned stream_;
  std::map<std::string, runtime::Owned> memory_;
  std::map<std::string, std::unique_ptr<runtime::Function>> functions_;
};

OutputValues::Fetch fetch_from(const std::string& bytes, ElementType type) {
  return [&bytes, type](std::uint64_t first, std::uint64_t count) {
    return spec::decode_elements(
        type, std::string_view(bytes).substr(first * size_of(type), count * size_of(type)));
  };
}

// Empty if the output is right, or has so few outliers that only a whole check can tell.
std::string compare(const spec::PlannedBuffer& output, const std::string& actual,
                    const std::string& expected, const Expected& wanted) {
  const BufferSpec& spec = output.spec;
  const Mismatch mismatch =
      find_mismatch(spec.name, output.stored_sizes(), fetch_from(actual, spec.type),
                    fetch_from(expected, spec.type), wanted.tolerance);
  if (static_cast<double>(mismatch.count) >
      std::ceil(wanted.limits.outlier_share * static_cast<double>(spec.count)))
    return fmt::format("{} of {} elements differ; {}", mismatch.count, spec.count,
                       describe(mismatch, true));
  return wanted.tolerance.exact && actual != expected ? "its bits differ from the reference's" : "";
}

void dump(const std::string& folder, const spec::PlannedBuffer& output, const char* kind,
          const std::string& bytes) {
  if (folder.empty()) return;
  write_file(fmt::format("{}/{}.{}.npy", folder, output.spec.name, kind),
             spec::encode_npy(bytes, output.spec.type, output.stored_sizes()));
}

}  // namespace

bool run_in_foreground(const Sweep& job, const ForegroundOptions& options,
                       const std::function<void(const std::string& line)>& print) {
  const SweepOptions& given = job.loaded().job.options;
  if (!options.dump_folder.empty()) make_directories(options.dump_folder);
  client::hide_workers_from_tools();
  Client client;
  Device device = open_device(client, given, options.run);
  CompiledKernels kernels(client, as_targeted(device.info(), given));
  const Choice choice = choose(job, options.config, kernels);
  const spec::Configuration& configuration = choice.configuration;
  print(fmt::format("{} on {}{}{}", choice.name, device.info().name,
                    choice.problem.empty() ? "" : ", for ", choice.problem));
  if (choice.result.status != Status::compiled && choice.result.status != Status::pruned) {
    print(fmt::format("{}: {}", to_string(choice.result.status), choice.result.message));
    return false;
  }

  Workspace workspace(device, kernels, choice.spec->timeout);
  LocalLaunch local(device.info(), configuration, kernels);
  local.add_buffers(configuration.setup, workspace);
  local.add_buffers(configuration.launch, workspace);
  std::map<std::string, std::string> inputs;
  try {
    for (const LaunchPlan::Step& step : configuration.setup.steps)
      local.run(configuration.setup, {&step, 1});
    for (const std::string& name : configuration.launch.buffers) {
      if (configuration.buffers.at(name).spec.role == BufferRole::in)
        inputs[name] = local.contents(name);
    }
    local.run(configuration.launch, configuration.launch.steps);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::invalid_argument) throw;
    print(fmt::format("{}: {}{}", to_string(status_for(error.code())), error.what(),
                      hint_for_fault(configuration, kernels)));
    return false;
  }

  bool passed = true;
  for (const std::string& name : configuration.launch.buffers) {
    const spec::PlannedBuffer& buffer = configuration.buffers.at(name);
    if (inputs.contains(name) && local.contents(name) != inputs[name]) {
      print(fmt::format("wrong: {} is an input, but was changed", name));
      passed = false;
    }
    if (!inputs.contains(name)) dump(options.dump_folder, buffer, "actual", local.contents(name));
    if (is_output(buffer.spec.role) && !configuration.compared.contains(name) &&
        !configuration.has_check())
      print(fmt::format("unchecked: {} has no reference", name));
  }
  Checker checker(client, workspace);
  std::vector<std::string> matching;
  for (const Expected& wanted : checker.reference(configuration)) {
    const std::string& name = wanted.output.spec().name;
    const spec::PlannedBuffer& buffer = configuration.buffers.at(name);
    const std::string expected = contents_of(wanted.values);
    dump(options.dump_folder, buffer, "expected", expected);
    const std::string difference = compare(buffer, local.contents(name), expected, wanted);
    if (difference.empty()) matching.push_back(name);
    if (!difference.empty()) print(fmt::format("wrong: {}: {}", name, difference));
    passed &= difference.empty();
  }
  // The worker judges the errors as a whole, and runs the kernel's own check.
  if (passed && configuration.is_judged()) {
    const CheckReport report = checker.check(configuration, {}).report;
    if (!report.ok()) print("wrong: " + report.message());
    if (!report.ok()) return false;
    if (configuration.has_check()) print("ok: the outputs pass the check");
  }
  for (const std::string& name : matching) print(fmt::format("ok: {} matches the reference", name));
  for (const std::string& weakness : checker.weaknesses(configuration))
    print("unchecked: " + weakness);
  return passed;
}

}  // namespace kjit::diagnosis
