#include "daemon/backends/host/host_compiler.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/files.hpp"
#include "base/text.hpp"
#include "daemon/backends/host/preload.hpp"
#include "daemon/backends/host/translation.hpp"
#include "daemon/compile/request.hpp"
#include "embedded/preload_library.hpp"
#include "runtime/host/shared_memory.hpp"

namespace kjit::backends::host {
namespace {

using runtime::ElfFile;

// Flags that tune NVRTC or hipRTC and mean nothing here, so that one sweep file suits all three.
bool is_gpu_flag(std::string_view flag) {
  flag.remove_prefix(std::min(flag.find_first_not_of('-'), flag.size()));
  const auto prefixes = {"use_fast_math",
                         "fmad",
                         "ftz",
                         "prec-",
                         "maxrregcount",
                         "lineinfo",
                         "generate-line-info",
                         "Xptxas",
                         "ptxas-options",
                         "extra-device-vectorization",
                         "restrict",
                         "diag-suppress",
                         "munsafe-fp-atomics",
                         "mwavefrontsize"};
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](const char* prefix) { return flag.starts_with(prefix); });
}

std::string march_option(const std::string& arch) {
  if (arch == "native" || arch.starts_with("sm_") || arch.starts_with("gfx")) {
    throw Error(ErrorCode::invalid_argument,
                concat("'", arch, "' is not an architecture for host; ",
                       "name one that -march takes, such as ", compile::native_arch()));
  }
  return "-march=" + arch;
}

// Returns false for an error in the source, for which a compiler exits with 1. Throws for any other
// failure, such as a kill or a full disk, because that must not be cached.
bool succeeded(const Output& output) {
  if (output.status == 0) return true;
  const auto system_errors = {"internal compiler error", "signal terminated program",
                              "terminated with signal",  "No space left on device",
                              "memory exhausted",        "out of memory",
                              "cannot execute"};
  if (WIFEXITED(output.status) && WEXITSTATUS(output.status) == 1 &&
      std::none_of(system_errors.begin(), system_errors.end(),
                   [&](const char* text) { return contains(output.text, text); })) {
    return false;
  }
  throw Error(ErrorCode::compiler_crash,
              concat("the C++ compiler ", describe_exit(output.status), "\n", output.text));
}

KernelInfo describe_shared_object(const std::string& binary) {
  const ElfFile elf(binary);
  KernelInfo kernel;
  const std::string_view sizes = elf.contents(elf.symbol("kjit_parameter_bytes").value());
  kernel.parameter_bytes.resize(sizes.size() / sizeof(std::uint32_t));
  std::memcpy(kernel.parameter_bytes.data(), sizes.data(), sizes.size());
  kernel.parameter_bytes.pop_back();

  const auto entry = elf.pointer_at(elf.symbol("kjit_entry").value().address);
  for (const ElfFile::Symbol& symbol : elf.symbols()) {
    if (symbol.kind == ElfFile::Symbol::Kind::function && symbol.address == entry) {
      kernel.lowered_name = symbol.name;
    }
  }
  for (const runtime::Region& variable : runtime::host::static_shared_memory(elf))
    kernel.shared_bytes += static_cast<std::uint32_t>(variable.bytes);
  return kernel;
}

}  // namespace

std::string find_cxx() {
  const std::string chosen = environment_variable("KJIT_CXX");
  const std::vector<std::string> names =
      chosen.empty() ? std::vector<std::string>{"c++", "g++", "clang++"} : std::vector{chosen};
  for (const std::string& name : names) {
    if (std::string path = find_program(name); !path.empty()) return path;
  }
  throw Error(ErrorCode::unavailable, concat("no C++ compiler: looked for ", join(names, ", "),
                                             " on PATH; install one, or set KJIT_CXX"));
}

HostCompiler::HostCompiler()
    : cxx_(find_cxx()), preload_(memory_file(embedded::preload_library[0].second)) {}

protocol::Toolchain HostCompiler::describe() const {
  const Output version = run_and_capture({{cxx_, "--version"}});
  if (version.status != 0 || trim(version.text).empty()) {
    throw Error(ErrorCode::unavailable, concat(cxx_, " --version failed: ", version.text));
  }
  protocol::Toolchain toolchain{.description = split(version.text, '\n')[0], .files = {cxx_}};
  for (const char* part : {"cc1plus", "as", "ld"}) {
    const Output named = run_and_capture({{cxx_, concat("-print-prog-name=", part)}});
    if (std::string path = find_program(std::string(trim(named.text))); !path.empty()) {
      toolchain.files.push_back(path);
    }
  }
  for (const std::string& line :
       split(run_and_capture({{cxx_, "-xc++", "-E", "-v", "-"}}).text, '\n')) {
    if (line.starts_with(" /") && is_directory(line.substr(1)))
      toolchain.include_dirs.push_back(line.substr(1));
  }
  return toolchain;
}

std::string HostCompiler::translate(std::string text) const {
  return add_launch_bound_checks(rewrite_dynamic_shared(std::move(text)));
}

Output HostCompiler::run_tracked(std::vector<std::string> arguments,
                                 compile::FileTracker& files) const {
  auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
  const Fd output = memory_file("");
  std::vector<std::string> environment = current_environment();
  environment.push_back("LD_PRELOAD=" + preload_.proc_path());
  const pid_t pid = spawn({.arguments = std::move(arguments),
                           .environment = environment,
                           .descriptors = {{output.get(), STDOUT_FILENO},
                                           {output.get(), STDERR_FILENO},
                                           {theirs.get(), preload_socket}}});
  theirs.reset();
  PathMessage request;
  for (ssize_t size = 0; (size = ::recv(ours.get(), request.data(), request.size(), 0)) > 0;) {
    const std::string reply = files.redirect(std::string(&request[1], size - 1),
                                             static_cast<compile::FileAccess>(request[0]));
    ::send(ours.get(), reply.c_str(), reply.size() + 1, MSG_NOSIGNAL);
  }
  const int status = wait_for_exit(pid);
  return {status, read_file(output.proc_path())};
}

compile::CompileResult HostCompiler::compile(const compile::Job& job) {
  write_file("unit.cpp",
             compile::translation_unit(job, concat(compile::line_directive(1, "<entry>"),
                                                   "KJIT_ENTRY(", job.entries[0], ")\n")));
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
                                     "-fno-exceptions",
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

  compile::CompileResult result{.binary = read_file("unit.so")};
  result.kernels = {describe_shared_object(result.binary)};
  result.kernels[0].log = log;
  return result;
}

}  // namespace kjit::backends::host
