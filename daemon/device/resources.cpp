#include "daemon/device/resources.hpp"

#include <dlfcn.h>

#include "base/text.hpp"
#include "daemon/compile/elf_file.hpp"

namespace kjit::device {
namespace {

// A function in a user's shared object: extern "C" int entry(void** arguments, void* stream).
class UserFunction final : public Function {
 public:
  UserFunction(const std::string& library, std::string entry, void* stream)
      : entry_(std::move(entry)), stream_(stream) {
    // It stays loaded: it may have registered kernels or exit handlers.
    void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    address_ = handle != nullptr ? ::dlsym(handle, entry_.c_str()) : nullptr;
    if (address_ == nullptr) throw Error(ErrorCode::launch_error, ::dlerror());
  }

  void launch(const Geometry& /*geometry*/, Arguments& arguments) override {
    const int status =
        reinterpret_cast<int (*)(void**, void*)>(address_)(arguments.pointers(), stream_);
    if (status != 0) throw Error(ErrorCode::launch_error, concat(entry_, " returned ", status));
  }

 private:
  std::string entry_;
  void* stream_;
  void* address_ = nullptr;
};

template <class Value>
Value& look_up(std::map<protocol::Handle, Value>& values, protocol::Handle handle,
               const char* what) {
  const auto found = values.find(handle);
  if (found == values.end()) {
    throw Error(ErrorCode::invalid_argument,
                concat("this device has no ", what, " with handle ", handle));
  }
  return found->second;
}

}  // namespace

Buffer& Resources::allocate(const protocol::Allocate& request) {
  buffers_.erase(request.buffer);
  return buffers_.try_emplace(request.buffer, device_, request.spec).first->second;
}

void Resources::load(const protocol::LoadKernel& request) {
  const bool stateful = compile::ElfFile(request.binary).has_mutable_data();
  functions_[request.function] = {device_.load(request.binary, request.info), request.info,
                                  stateful ? request.binary : ""};
}

void Resources::reset_variables(const protocol::Arm& arm) {
  for (const protocol::Step& step : arm.steps) {
    LoadedFunction& loaded = function(step.function);
    if (!loaded.has_run || loaded.stateful_binary.empty()) continue;
    loaded.function = device_.load(loaded.stateful_binary, loaded.kernel.value());
    loaded.has_run = false;
  }
}

void Resources::load(const protocol::LoadLibrary& request) {
  const auto& [handle, library, entry] = request;
  if (library == "cublas" || library == "cublaslt") {
    functions_[handle] = {device_.load_vendor_function(library, entry), std::nullopt};
  } else {
    functions_[handle] = {std::make_unique<UserFunction>(library, entry, device_.stream()),
                          std::nullopt};
  }
}

void Resources::release(protocol::Handle handle) {
  buffers_.erase(handle);
  functions_.erase(handle);
}

void Resources::release_copies() {
  for (auto& [handle, held] : buffers_) held.release_copies();
}

Buffer& Resources::buffer(protocol::Handle handle) { return look_up(buffers_, handle, "buffer"); }

LoadedFunction& Resources::function(protocol::Handle handle) {
  return look_up(functions_, handle, "function");
}

}  // namespace kjit::device
