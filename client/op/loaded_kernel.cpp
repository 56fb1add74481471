#include "base/text.hpp"
#include "client/op/device_state.hpp"
#include "kjit/op.hpp"
#include "protocol/launch_checks.hpp"

namespace kjit {
namespace {

Backend backend_of(const KernelInfo& info) {
  if (info.compiler_kind == CompilerKind::automatic) return Backend::host;
  return info.compiler_kind == CompilerKind::nvrtc || info.compiler_kind == CompilerKind::nvcc
             ? Backend::cuda
             : Backend::hip;
}

}  // namespace

struct dispatch::LoadedFunction {
  explicit LoadedFunction(const Kernel& kernel)
      : device(backend_of(kernel.info())), function(load(kernel)) {}

  runtime::Function& load(const Kernel& kernel) {
    const runtime::Owned relaxed = device.context().allow_during_capture();
    return device.function({}, {kernel.info(), [&] { return kernel.binary(); }});
  }

  DeviceState device;
  runtime::Function& function;
};

LoadedKernel::LoadedKernel(const Kernel& kernel)
    : loaded_(std::make_shared<dispatch::LoadedFunction>(kernel)) {}

void LoadedKernel::launch_bytes(const Geometry& geometry, void* stream,
                                Items<std::string_view> arguments) const {
  loaded_->device.require_current();
  // These keep their memory from one launch to the next.
  thread_local LaunchPlan::Step step;
  thread_local runtime::Arguments packed;
  step.geometry = geometry;
  step.arguments.resize(arguments.size());
  packed.clear();
  for (const std::string_view argument : arguments) {
    step.arguments[packed.size()].bytes = argument;
    packed.add(argument);
  }
  const std::vector<std::string> problems = launch_problems(
      step, loaded_->function.kernel().value(), loaded_->device.info().max_shared_bytes);
  require(problems.empty(), [&] { return join(problems, "; "); });
  loaded_->function.launch(geometry, packed, stream);
}

}  // namespace kjit
