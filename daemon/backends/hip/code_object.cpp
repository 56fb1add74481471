#include "daemon/backends/hip/code_object.hpp"

#include <nlohmann/json.hpp>

namespace kjit::backends::hip {
namespace {

constexpr std::uint32_t metadata_note = 32;  // NT_AMDGPU_METADATA

KernelInfo describe_kernel(const nlohmann::json& metadata) {
  KernelInfo kernel;
  kernel.lowered_name = metadata.at(".name");
  kernel.registers = metadata.value(".vgpr_count", 0U);
  kernel.stack_bytes = metadata.value(".private_segment_fixed_size", 0U);
  kernel.spill_bytes =
      4 * (metadata.value(".vgpr_spill_count", 0U) + metadata.value(".sgpr_spill_count", 0U));
  kernel.shared_bytes = metadata.value(".group_segment_fixed_size", 0U);
  for (const nlohmann::json& argument : metadata.value(".args", nlohmann::json::array())) {
    if (argument.value(".value_kind", "").starts_with("hidden_")) continue;
    kernel.parameter_bytes.push_back(argument.at(".size"));
  }
  return kernel;
}

}  // namespace

std::vector<KernelInfo> describe_code_object(const compile::ElfFile& elf) {
  const auto metadata = nlohmann::json::from_msgpack(elf.note("AMDGPU", metadata_note).value());
  std::vector<KernelInfo> kernels;
  for (const nlohmann::json& kernel : metadata.value("amdhsa.kernels", nlohmann::json::array()))
    kernels.push_back(describe_kernel(kernel));
  return kernels;
}

}  // namespace kjit::backends::hip
