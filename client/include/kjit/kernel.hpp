#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "kjit/argument.hpp"
#include "kjit/compile_types.hpp"
#include "kjit/device_types.hpp"

namespace kjit {
namespace client {
struct KernelState;
}

class Source {
 public:
  // A CUDA, HIP or PTX file, or a cubin. It is read again for each compile.
  static Source file(std::string path) { return {std::move(path), std::nullopt}; }

  // `path` names the source in diagnostics, and its folder is searched for headers.
  static Source text(std::string text, std::string path = "kernel.cu") {
    return {std::move(path), std::move(text)};
  }

  const std::string& path() const { return path_; }
  std::string read() const;

 private:
  Source(std::string path, std::optional<std::string> text)
      : path_(std::move(path)), text_(std::move(text)) {}

  std::string path_;
  std::optional<std::string> text_;
};

struct TemplateArgs {
  std::vector<std::string> spellings;
};

// Integers, booleans, and types by name: template_args(4, true, "half").
template <class... Values>
TemplateArgs template_args(const Values&... values) {
  [[maybe_unused]] const auto spell = [](const auto& value) -> std::string {
    using Value = std::decay_t<decltype(value)>;
    if constexpr (std::is_same_v<Value, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_integral_v<Value>) {
      return std::to_string(value);
    } else {
      return std::string(value);
    }
  };
  return {{spell(values)...}};
}

struct Launch;

// A kernel that may still be compiling, or a library function that is launched like one.
class Kernel {
 public:
  // "cublas" or "cublaslt" with an entry such as "gemm_nt", or the path of a shared object with
  // `extern "C" int entry(void** arguments, void* stream)`. Its geometry is ignored.
  static Kernel library(const std::string& library, const std::string& entry);

  const std::string& entry() const;

  // Whether the calls below would return without waiting for the compiler.
  bool ready() const;

  // Waits until the compile has ended, or for at most `timeout`. Returns whether it has ended.
  bool wait_for(std::chrono::milliseconds timeout) const;

  // Waits for the compile, and returns its result whether or not it succeeded.
  const KernelInfo& outcome() const;

  // These wait too. If the compile failed, they throw an error that includes the compiler's log.
  const KernelInfo& info() const;
  std::string binary() const;

  // Does not wait for the compile. The arguments are checked against the kernel's parameters when
  // it is launched.
  template <class... Arguments>
  Launch bind(const Geometry& geometry, const Arguments&... arguments) const;

 private:
  friend class ThinClient;
  friend class client::DeviceLink;
  explicit Kernel(std::shared_ptr<client::KernelState> state) : state_(std::move(state)) {}

  std::shared_ptr<client::KernelState> state_;
};

struct Step {
  Kernel kernel;
  Geometry geometry{};
  std::vector<Argument> arguments{};
  // __constant__ or __device__ variables, set from buffers before the launch's first step.
  std::vector<std::pair<std::string, AnyBuffer>> symbols{};
  std::vector<AnyBuffer> early{};   // with `pdl`, the inputs that it may read before it waits
  std::vector<AnyBuffer> zeroed{};  // scratch that is set to zeros before it, and timed with it
};

// The steps that are checked and timed together. Usually there is only one.
struct Launch {
  std::vector<Step> steps{};
  std::string label{};
  double bytes = 0;  // moved, for GB/s
  double flops = 0;  // performed, for TFLOP/s

  // The buffers in the steps' arguments, and those that tables among them point to. Each is listed
  // once.
  std::vector<AnyBuffer> buffers() const;

  Launch then(const Launch& next) const;
  Launch with_symbol(std::string name, AnyBuffer contents) const;  // of the last step's kernel
  Launch with_early(std::vector<AnyBuffer> inputs) const;          // likewise
  Launch with_work(double bytes_moved, double operations = 0) const;
  Launch named(std::string name) const;
};

template <class... Arguments>
Launch Kernel::bind(const Geometry& geometry, const Arguments&... arguments) const {
  return {{Step{*this, geometry, {to_argument(arguments)...}}}, entry()};
}

}  // namespace kjit
