#include "daemon/backends/hip/hiprtc_compiler.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "daemon/backends/hip/code_object.hpp"
#include "runtime/elf_file.hpp"

namespace kjit::backends::hip {
namespace {

// Whether the code object has only kernels, and hipRTC's own records of their names.
bool holds_only_kernels(const runtime::ElfFile& elf, std::size_t entries) {
  using Kind = runtime::ElfFile::Symbol::Kind;
  std::size_t functions = 0;
  std::size_t descriptors = 0;
  std::size_t strings = 0;
  for (const runtime::ElfFile::Symbol& symbol : elf.symbols()) {
    if (symbol.kind == Kind::function) ++functions;
    if (symbol.kind != Kind::object) continue;
    if (symbol.name.ends_with(".kd")) {
      ++descriptors;
    } else if (symbol.name.starts_with(".str")) {
      ++strings;
    } else if (!contains(symbol.name, "__amdgcn_name_expr") &&
               !symbol.name.starts_with("__hip_cuid")) {
      return false;
    }
  }
  return functions == descriptors && strings <= entries;
}

// The ROCm prefix that holds a library.
std::string prefix_of(const std::string& library) {
  const std::string folder = parent_path(library);
  return parent_path(folder.ends_with("-linux-gnu") ? parent_path(folder) : folder);
}

}  // namespace

protocol::Toolchain HiprtcCompiler::describe() const {
  // hiprtcVersion says 9.0 in every release; the file is libhiprtc.so.6.3.42134.
  const std::string release = replace_all(file_name(real_path(api_.path())), "libhiprtc.so.", "");
  protocol::Toolchain toolchain{.description = "hipRTC " + release.substr(0, release.find('-')),
                                .files = {api_.path()},
                                .include_dirs = {prefix_of(api_.path()) + "/include"},
                                .batches = true};
  const RuntimeProgram loads_the_compiler(api_, "empty.hip", "\n", {}, {});
  for (const char* stem : {"libhiprtc-builtins", "libamd_comgr", "libLLVM", "libclang-cpp"}) {
    if (std::string path = runtime::loaded_library(stem); !path.empty())
      toolchain.files.push_back(path);
  }
  return toolchain;
}

compile::CompileResult HiprtcCompiler::compile(const compile::Job& job) {
  if (!job.program.target.arch.starts_with("gfx")) {
    throw Error(
        ErrorCode::invalid_argument,
        concat("'", job.program.target.arch, "' is not an AMD architecture, such as gfx942"));
  }
  std::vector<std::string> options = job.program.options.flags;
  compile::add_default(options, "-std=c++17", {"-std", "--std"});
  options.push_back("--offload-arch=" + job.program.target.arch);
  options.emplace_back("-fuse-cuid=none");  // makes the output reproducible
  options.emplace_back("-nostdinc");        // hides the headers of other HIP installations
  for (std::string& option : compile::gnu_include_options(job))
    options.push_back(std::move(option));

  RuntimeProgram program(api_, "unit.hip", compile::translation_unit(job), {}, job.entries);
  if (const compile::Interception interception(job.files); !program.compile(options)) {
    return {.log = program.log()};
  }
  compile::CompileResult result{.binary = program.binary()};
  if (result.binary.empty()) return {.log = "with these flags hipRTC makes no code object"};
  const runtime::ElfFile elf(result.binary);
  const std::vector<KernelInfo> kernels = describe_code_object(elf);
  for (const std::string& entry : job.entries) {
    const std::string name = program.lowered_name(entry);
    const auto found = std::find_if(kernels.begin(), kernels.end(), [&](const auto& kernel) {
      return kernel.lowered_name == name;
    });
    if (found == kernels.end())
      return {.log = concat("'", entry, "' is not a __global__ function")};
    result.kernels.push_back(*found);
    result.kernels.back().log = program.log();
  }
  result.separable = holds_only_kernels(elf, job.entries.size());
  return result;
}

}  // namespace kjit::backends::hip
