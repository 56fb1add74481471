#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kjit/compile_types.hpp"

namespace kjit {

// How a source is compiled, and what came of that.
struct Compilation {
  std::string source{};
  std::vector<NamedValue> defines{};
  std::vector<std::string> flags{};
  std::vector<std::string> include_dirs{};
  std::vector<std::string> pre_includes{};
  CompilerKind compiler = CompilerKind::automatic;  // as the sweep asks
  bool has_swept_flags = false;
  bool has_jitter = false;  // set by Code::with_jitter

  // These are set by Code::set_compiled.
  std::string fingerprint{};
  CompilerKind compiled_by = CompilerKind::automatic;
  std::string machine_code{};
};

// A kernel, which kjit launches with the step's geometry.
struct KernelCode : Compilation {};

// A host function that makes its own launches.
struct LauncherCode : Compilation {};

// A function that is loaded and not compiled. It makes its own launches too.
struct LibraryCall {
  std::string library{};
  bool is_cpu_reference = false;  // this is part of its stored key
};

// Its entries are the callables of the Python process that a worker runs in.
inline constexpr std::string_view python_library = "<python>";

// Only a worker has these. Any other library is named by the path of a shared object.
inline bool is_built_in_library(std::string_view name) {
  return name == "cublas" || name == "cublaslt" || name == python_library;
}

// A reference on the CPU is compiled with this flag, since no GPU will run it.
inline constexpr const char* cpu_reference_flag = "-fno-sanitize=alignment";

// The function that one step calls.
struct Code {
  Backend backend = Backend::host;
  std::string entry{};
  std::variant<KernelCode, LauncherCode, LibraryCall> kind{};
  std::string declared_at{};  // the same for all configurations of a step, which share a compiler

  template <class Kind>
  bool is() const {
    return std::holds_alternative<Kind>(kind);
  }
  template <class Kind>
  const Kind* get_if() const {
    return std::get_if<Kind>(&kind);
  }

  // "kernel", "launcher" or "library".
  const char* kind_name() const;

  // Null for a kind that is not compiled.
  const Compilation* compilation() const;
  Compilation* compilation();

  // What to ask the compiler for. These two need a `compilation()`.
  Variant variant() const;
  CompileOptions options() const;

  // Records what the compiler made of it.
  void set_compiled(const KernelInfo& info);

  // A flag that the compiler refuses ends a sweep, unless other configurations have other flags.
  ErrorCode as_failure(ErrorCode error) const;

  // For CUDA. The machine code stays the same, and the binary also holds the PTX.
  Code with_line_numbers() const;

  // The same code, with its warps and blocks delayed at pseudo-random times, so that a race gives
  // wrong output. It may need more registers, and so fail to launch. Code that is not C++ for a GPU
  // comes back unchanged. This reads the source.
  Code with_jitter() const;

  // An entry "kernel.name" of Triton's stands for an item of that kernel's metadata. This gives
  // the kernel. Other code comes back unchanged.
  Code without_metadata_name() const;

  // Whether `with_jitter` made this code, and changed it.
  bool has_jitter() const;
};

}  // namespace kjit
