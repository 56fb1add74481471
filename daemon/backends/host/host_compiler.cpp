#include "daemon/backends/host/host_compiler.hpp"

#include <fmt/core.h>

#include <cstring>

#include "base/files.hpp"
#include "base/text.hpp"
#include "daemon/backends/compiler_process.hpp"
#include "daemon/backends/host/translation.hpp"
#include "daemon/compile/launcher.hpp"
#include "runtime/host/driver.hpp"
#include "runtime/host/shared_memory.hpp"

namespace kjit::backends::host {
namespace {

using runtime::ElfFile;

// Flags that tune NVRTC or hipRTC and mean nothing here, so that one sweep file suits all three.
bool is_gpu_flag(std::string_view flag) {
  return compile::is_one_of_flags(
      flag,
      {"use_fast_math", "fmad", "ftz", "prec-", "maxrregcount", "lineinfo", "generate-line-info",
       "Xptxas", "ptxas-options", "extra-device-vectorization", "restrict", "diag-suppress",
       "munsafe-fp-atomics", "mwavefrontsize", "expt-", "extended-lambda"});
}

std::string march_option(const std::string& arch) {
  if (arch == "native" || arch.starts_with("sm_") || arch.starts_with("gfx")) {
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("'{}' is not an architecture for host; name one that -march takes, such as {}",
                    arch, runtime::host::native_arch()));
  }
  return "-march=" + arch;
}

KernelInfo describe_shared_object(const std::string& binary) {
  const ElfFile elf(binary);
  KernelInfo kernel;
  const std::string_view sizes = elf.contents(elf.symbol("kjit_parameter_bytes").value());
  kernel.parameter_bytes.resize(sizes.size() / sizeof(std::uint32_t));
  std::memcpy(kernel.parameter_bytes.data(), sizes.data(), sizes.size());
  kernel.parameter_bytes.pop_back();

  kernel.lowered_name = elf.function_pointed_to(elf.symbol("kjit_entry").value());
  for (const runtime::Region& variable : runtime::host::static_shared_memory(elf))
    kernel.shared_bytes += static_cast<std::uint32_t>(variable.bytes);
  return kernel;
}

}  // namespace

HostCompiler::HostCompiler() : cxx_(find_cxx()) {}

protocol::Toolchain HostCompiler::describe() const { return describe_cxx(cxx_); }

std::string HostCompiler::translate(std::string text, const CompileOptions& options) const {
  if (options.launcher) text = rewrite_launches(std::move(text));
  return add_launch_bound_checks(rewrite_dynamic_shared(std::move(text)));
}

compile::CompileResult HostCompiler::compile(const compile::Job& job) {
  const bool is_launcher = job.program.options.launcher;
  write_file("unit.cpp", is_launcher ? compile::launcher_unit(job)
                                     : compile::translation_unit(
                                           job, fmt::format("{}KJIT_ENTRY({})\n",
                                                            compile::line_directive(1, "<entry>"),
                                                            job.entries[0])));
  // Kernels often break the strict aliasing rules. Turning off fused multiply-add makes results the
  // same on every CPU. A misaligned access, which a CPU allows and a GPU does not, raises SIGILL.
  std::vector<std::string> arguments{cxx_,
                                     "-S",
                                     "unit.cpp",
                                     "-o",
                                     "unit.s",
                                     "-std=c++17",
                                     "-O2",
                                     march_option(job.program.target.arch),
                                     "-fPIC",
                                     "-fvisibility=hidden",
                                     "-ffunction-sections",
                                     "-fdata-sections",
                                     is_launcher ? "-fexceptions" : "-fno-exceptions",
                                     "-fno-strict-aliasing",
                                     "-fwrapv",
                                     "-ffp-contract=off",
                                     "-fno-math-errno",
                                     "-fsanitize=alignment",
                                     "-fsanitize-undefined-trap-on-error",
                                     "-Wno-attributes",
                                     "-Wno-psabi"};
  for (const std::string& flag : job.program.options.flags) {
    if (!is_gpu_flag(flag)) arguments.push_back(flag);
  }
  for (std::string& option : compile::gnu_include_options(job))
    arguments.push_back(std::move(option));

  const Output compiled = run_tracked(arguments, job.files);
  std::string log(trim(compiled.text));
  if (!succeeded(compiled)) return {.log = log};
  const Output linked = run_and_capture({{cxx_, "-shared", "unit.s", "-o", "unit.so", "-Wl,-z,defs",
                                          "-Wl,--gc-sections", "-Wl,--as-needed"}});
  if (!succeeded(linked)) return {.log = log + std::string(trim(linked.text))};

  if (is_launcher) return compile::built_launcher(job, read_file("unit.so"), {.log = log});
  compile::CompileResult result{.binary = read_file("unit.so")};
  result.kernels = {describe_shared_object(result.binary)};
  result.kernels[0].log = log;
  return result;
}

}  // namespace kjit::backends::host
