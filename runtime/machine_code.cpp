#include "runtime/machine_code.hpp"

#include <elf.h>

#include <algorithm>

namespace kjit::runtime {
namespace {

// In a cubin, each kernel has sections of its own, such as .text.NAME and .nv.constant0.NAME.
bool is_other_kernels(const ElfFile& cubin, std::string_view section, const std::string& own) {
  constexpr std::string_view parameters = ".nv.constant0";
  return std::ranges::any_of(cubin.sections(), [&](const ElfFile::Section& other) {
    if (!other.name.starts_with(parameters)) return false;
    const std::string_view suffix = other.name.substr(parameters.size());
    return suffix != "." + own && section.ends_with(suffix);
  });
}

// An AMD kernel's descriptor has its resources, and in bytes 16 to 23 the distance to its code.
std::vector<std::string_view> amd_kernel(const ElfFile& binary, const std::string& name) {
  const std::optional<ElfFile::Symbol> code = binary.symbol(name);
  if (!code) return {};
  const std::string_view descriptor = binary.contents(binary.symbol(name + ".kd").value());
  return {binary.contents(*code), descriptor.substr(0, 16), descriptor.substr(24)};
}

}  // namespace

std::vector<std::string_view> machine_code_of(Backend backend, const ElfFile& binary,
                                              const KernelInfo& kernel, bool is_self_contained) {
  std::vector<std::string_view> parts;
  if (backend == Backend::hip && !kernel.is_launcher) {
    parts = amd_kernel(binary, kernel.lowered_name);
    if (is_self_contained) return parts;
  }
  const bool is_cubin = backend == Backend::cuda && !kernel.is_launcher;
  for (const ElfFile::Section& section : binary.sections()) {
    const bool is_code_or_data =
        section.type == SHT_PROGBITS || (is_cubin && section.type >= SHT_LOPROC);
    if ((section.flags & SHF_ALLOC) == 0 || !is_code_or_data ||
        section.name.starts_with(".nv.shared") || section.contents.empty())
      continue;
    if (!is_cubin || !is_other_kernels(binary, section.name, kernel.lowered_name))
      parts.push_back(section.contents);
  }
  std::sort(parts.begin(), parts.end());
  return parts;
}

}  // namespace kjit::runtime
