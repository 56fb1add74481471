#include "daemon/compile/machine_code.hpp"

#include <elf.h>

#include <algorithm>

#include "base/text.hpp"
#include "cache/fingerprint.hpp"

namespace kjit::compile {
namespace {

using runtime::ElfFile;

// In a cubin, each kernel has sections of its own, such as .text.NAME and .nv.constant0.NAME.
bool is_other_kernels(const ElfFile& cubin, std::string_view section, const std::string& own) {
  constexpr std::string_view parameters = ".nv.constant0";
  return std::ranges::any_of(cubin.sections(), [&](const ElfFile::Section& other) {
    if (!other.name.starts_with(parameters)) return false;
    const std::string_view suffix = other.name.substr(parameters.size());
    return suffix != "." + own && section.ends_with(suffix);
  });
}

// An AMD kernel's descriptor has its resources, and in these bytes the distance to its code.
void add_amd_kernel(cache::Hasher& hasher, const ElfFile& binary, const std::string& name) {
  const std::string_view descriptor = binary.contents(binary.symbol(name + ".kd").value());
  hasher.add(binary.contents(binary.symbol(name).value()))
      .add(descriptor.substr(0, 16))
      .add(descriptor.substr(24));
}

}  // namespace

std::string hash_machine_code(Backend backend, const ElfFile& binary, const KernelInfo& kernel,
                              bool is_self_contained) {
  cache::Hasher hasher;
  hasher.add(kernel.registers).add(kernel.shared_bytes).add_all(kernel.parameter_bytes);
  const bool is_cubin = backend == Backend::cuda && !kernel.is_launcher;
  if (backend == Backend::hip && !kernel.is_launcher) {
    add_amd_kernel(hasher, binary, kernel.lowered_name);
    if (is_self_contained) return hasher.finish().hex();
  }
  std::vector<cache::Fingerprint> parts;
  for (const ElfFile::Section& section : binary.sections()) {
    const bool is_code_or_data =
        section.type == SHT_PROGBITS || (is_cubin && section.type >= SHT_LOPROC);
    if ((section.flags & SHF_ALLOC) == 0 || !is_code_or_data ||
        section.name.starts_with(".nv.shared") || section.contents.empty())
      continue;
    if (!is_cubin || !is_other_kernels(binary, section.name, kernel.lowered_name))
      parts.push_back(cache::Fingerprint::of(section.contents));
  }
  std::sort(parts.begin(), parts.end());
  return hasher.add_all(parts).finish().hex();
}

}  // namespace kjit::compile
