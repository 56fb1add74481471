#include "daemon/device/resources.hpp"

#include <fmt/core.h>

#include "base/reject.hpp"
#include "runtime/elf_file.hpp"
#include "runtime/library_function.hpp"

namespace kjit::device {
namespace {

template <class Value>
Value& look_up(std::map<protocol::Handle, Value>& values, protocol::Handle handle,
               const char* what) {
  const auto found = values.find(handle);
  if (found == values.end()) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("this device has no {} with handle {}", what, handle));
  }
  return found->second;
}

}  // namespace

Buffer& Resources::allocate(const protocol::Allocate& request) {
  buffers_.erase(request.buffer);
  pointer_finder_.invalidate();
  return buffers_.try_emplace(request.buffer, device_, request.spec).first->second;
}

void Resources::load(const protocol::LoadKernel& request) {
  const bool stateful = runtime::ElfFile(request.binary).has_mutable_data();
  functions_[request.function] = {device_.driver().load(request.binary, request.info),
                                  stateful ? request.binary : ""};
}

void Resources::reset_variables(const protocol::Arm& arm) {
  for (const LaunchPlan::Step& step : arm.steps) {
    LoadedFunction& loaded = look_up(functions_, step.function, "function");
    if (!loaded.was_used || loaded.stateful_binary.empty()) continue;
    loaded.function =
        device_.driver().load(loaded.stateful_binary, loaded.function->kernel().value());
    loaded.was_used = false;
  }
}

void Resources::load(const protocol::LoadLibrary& request) {
  const auto& [handle, library, entry] = request;
  if (library == python_library) {
    if (python_ == nullptr) reject("only kjit.compare can call Python");
    functions_[handle] = {std::make_unique<Callable>(python_, entry)};
  } else if (is_built_in_library(library)) {
    functions_[handle] = {device_.load_vendor_function(library, entry)};
  } else {
    functions_[handle] = {runtime::load_library_function(library, entry)};
  }
}

void Resources::release(protocol::Handle handle) {
  if (buffers_.erase(handle) > 0) pointer_finder_.invalidate();
  functions_.erase(handle);
}

void Resources::release_copies() {
  for (auto& [handle, held] : buffers_) held.release_copies();
}

Buffer& Resources::buffer(protocol::Handle handle) { return look_up(buffers_, handle, "buffer"); }

Function& Resources::use_function(protocol::Handle handle) {
  LoadedFunction& loaded = look_up(functions_, handle, "function");
  loaded.was_used = true;
  return *loaded.function;
}

Callable* Resources::callable_of(const protocol::Arm& arm) {
  if (python_ == nullptr || arm.steps.size() != 1) return nullptr;
  return dynamic_cast<Callable*>(
      look_up(functions_, arm.steps[0].function, "function").function.get());
}

}  // namespace kjit::device
