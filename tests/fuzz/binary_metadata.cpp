#include <array>

#include "daemon/backends/cuda/cubin.hpp"
#include "daemon/backends/cuda/ptx.hpp"
#include "daemon/backends/hip/code_object.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/target.hpp"

namespace kjit::fuzz {
namespace {

const std::array<std::string, 1> kernel_names{"scale"};

void read_as_elf(std::string_view binary) {
  const runtime::ElfFile elf{std::string(binary)};
  succeeds([&] { backends::hip::describe_code_object(elf); });
  succeeds(
      [&] { backends::cuda::describe_cubin(std::string(binary), "", kernel_names, kernel_names); });
  elf.has_mutable_data();
  for (const runtime::ElfFile::Symbol& symbol : elf.symbols()) {
    elf.function_pointed_to(symbol);
    succeeds([&] {
      const std::string contents(elf.contents(symbol));
      require(contents.size() == symbol.size, "a symbol's contents have its size");
    });
  }
}

void read_as_log_and_ptx(std::string_view text) {
  static const std::string cubin = seed_file("scale.cubin");
  const compile::CompileResult product = without_refusal(
      [&] { return backends::cuda::describe_cubin(cubin, text, kernel_names, kernel_names); });
  require(product.kernels.at(0).parameter_bytes == std::vector<std::uint32_t>{8, 4, 4},
          "the log has no say in a kernel's parameters");
  backends::cuda::are_self_contained(text, kernel_names);
}

}  // namespace

void fuzz_binary_metadata(std::string_view input) {
  input.starts_with('\x7f') ? read_as_elf(input) : read_as_log_and_ptx(input);
}

Seeds binary_metadata_seeds() {
  return {
      seed_file("scale.cubin"), seed_file("scale.hsaco"),
      "ptxas info    : Function properties for scale\n"
      "ptxas         .     8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads\n"
      "ptxas info    : Used 10 registers, used 1 barriers, 128 bytes smem\n"
      "ptxas info    : (C7510) Potential Performance Loss in function 'scale'\n",
      ".global .align 4 .b8 table[16] = {1};\n.extern .shared .b8 dynamic[];\n"
      ".func other()\n.visible .entry scale(\n{\n\tmov.u64 %rd1, table;\n\tcall.uni other;\n}\n"};
}

}  // namespace kjit::fuzz
