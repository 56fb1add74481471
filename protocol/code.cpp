#include "protocol/code.hpp"

#include <algorithm>
#include <array>

namespace kjit {

const char* Code::kind_name() const {
  constexpr std::array names{"kernel", "launcher", "library"};
  static_assert(names.size() == std::variant_size_v<decltype(kind)>);
  return names.at(kind.index());
}

const Compilation* Code::compilation() const {
  if (const auto* kernel = get_if<KernelCode>()) return kernel;
  return get_if<LauncherCode>();
}

Compilation* Code::compilation() {
  if (auto* kernel = std::get_if<KernelCode>(&kind)) return kernel;
  return std::get_if<LauncherCode>(&kind);
}

Variant Code::variant() const { return {entry, compilation()->defines}; }

CompileOptions Code::options() const {
  const Compilation& how = *compilation();
  return {.include_dirs = how.include_dirs,
          .flags = how.flags,
          .pre_includes = how.pre_includes,
          .compiler = how.compiled_by != CompilerKind::automatic ? how.compiled_by : how.compiler,
          .launcher = is<LauncherCode>()};
}

void Code::set_compiled(const KernelInfo& info) {
  if (Compilation* compiled = compilation()) {
    compiled->fingerprint = info.fingerprint;
    compiled->compiled_by = info.compiler_kind;
    compiled->machine_code = info.machine_code;
  }
}

ErrorCode Code::as_failure(ErrorCode error) const {
  const Compilation* how = compilation();
  return error == ErrorCode::invalid_argument && how != nullptr && how->has_swept_flags
             ? ErrorCode::compile_error
             : error;
}

Code Code::with_line_numbers() const {
  Code annotated = *this;
  if (Compilation* how = annotated.compilation();
      how != nullptr && std::ranges::count(how->flags, "-lineinfo") == 0)
    how->flags.emplace_back("-lineinfo");
  return annotated;
}

}  // namespace kjit
