#include "daemon/backends/hip/code_object.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "kjit/error.hpp"

namespace kjit::backends::hip {
namespace {

using Json = nlohmann::json;

constexpr std::uint32_t metadata_note = 32;  // NT_AMDGPU_METADATA

[[noreturn]] void refuse_metadata() {
  throw Error(ErrorCode::invalid_argument, "the code object's metadata is missing or damaged");
}

// The msgpack reader recurses, and has no limit of its own.
class DepthCheck final : public Json::json_sax_t {
 public:
  bool start_object(std::size_t /*size*/) override { return ++depth_ <= max_depth; }
  bool start_array(std::size_t /*size*/) override { return ++depth_ <= max_depth; }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(std::int64_t /*value*/) override { return true; }
  bool number_unsigned(std::uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool key(std::string& /*name*/) override { return true; }
  bool parse_error(std::size_t /*place*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr int max_depth = 64;
  int depth_ = 0;
};

std::uint32_t as_amount(const Json& value) {
  if (!value.is_number_integer() || value < 0 || value > UINT32_MAX) refuse_metadata();
  return value;
}

KernelInfo describe_kernel(const Json& metadata) {
  const auto amount = [&](const char* key) { return as_amount(metadata.value(key, Json(0))); };
  KernelInfo kernel;
  kernel.lowered_name = metadata.at(".name");
  kernel.registers = amount(".vgpr_count");
  kernel.stack_bytes = amount(".private_segment_fixed_size");
  kernel.spill_bytes = 4 * amount(".vgpr_spill_count");  // scalar registers spill into vector ones
  kernel.shared_bytes = amount(".group_segment_fixed_size");
  kernel.max_threads = amount(".max_flat_workgroup_size");
  for (const Json& argument : metadata.value(".args", Json::array())) {
    if (argument.value(".value_kind", "").starts_with("hidden_")) continue;
    kernel.parameter_bytes.push_back(as_amount(argument.at(".size")));
  }
  return kernel;
}

// Whether the code object has only kernels, and the compiler's records of which they are.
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
               !symbol.name.starts_with("__hip_cuid") && !symbol.name.starts_with("kjit_entry_")) {
      return false;
    }
  }
  return functions == descriptors && strings <= entries;
}

}  // namespace

std::vector<KernelInfo> describe_code_object(const runtime::ElfFile& elf) try {
  const std::string_view note = elf.note("AMDGPU", metadata_note).value_or("");
  if (DepthCheck check; !Json::sax_parse(note, &check, Json::input_format_t::msgpack))
    refuse_metadata();
  std::vector<KernelInfo> kernels;
  for (const Json& kernel : Json::from_msgpack(note).value("amdhsa.kernels", Json::array()))
    kernels.push_back(describe_kernel(kernel));
  return kernels;
} catch (const Json::exception&) {
  refuse_metadata();
}

compile::CompileResult describe_entries(std::string code_object, const std::string& log,
                                        std::span<const std::string> entries,
                                        std::span<const std::string> lowered_names) {
  compile::CompileResult result{.binary = std::move(code_object)};
  const runtime::ElfFile elf(result.binary);
  const std::vector<KernelInfo> kernels = describe_code_object(elf);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto found = std::ranges::find(kernels, lowered_names[i], &KernelInfo::lowered_name);
    if (found == kernels.end()) return compile::not_a_kernel(entries[i]);
    result.kernels.emplace_back(*found).log = log;
  }
  result.separable = holds_only_kernels(elf, entries.size());
  return result;
}

}  // namespace kjit::backends::hip
