#include <array>

#include "base/files.hpp"
#include "base/text.hpp"
#include "daemon/backends/cuda/cubin.hpp"
#include "daemon/backends/hip/code_object.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

std::string scale_binary(const std::string& extension) {
  return read_file(project_file("tests/fuzz/seeds/scale." + extension));
}

std::vector<KernelInfo> kernels_in(const std::string& code_object) {
  return backends::hip::describe_code_object(runtime::ElfFile(code_object));
}

TEST(CodeObjects, GiveTheirKernelsResourcesAndParameters) {
  const KernelInfo kernel = kernels_in(scale_binary("hsaco")).at(0);
  EXPECT_EQ(kernel.lowered_name, "scale");
  EXPECT_EQ(kernel.shared_bytes, 128U);
  EXPECT_THAT(kernel.parameter_bytes, ElementsAre(8, 4, 4));
}

TEST(CodeObjects, MissingOrDamagedMetadataIsRefused) {
  const std::vector<std::pair<std::string, std::string>> damages{
      {"AMDGPU", "AMDCPU"},                 // no note
      {"\xa5.args", "\xc1.args"},           // not msgpack
      {".name", ".nome"},                   // a key is missing
      {"\xa5.size\x08", "\xa5.size\xff"},   // -1
      {"\xa5.size\x08", "\xa5.size\xc3"}};  // true
  for (const auto& damage : damages) {
    const std::string binary = replace_all(scale_binary("hsaco"), damage.first, damage.second);
    EXPECT_THAT(error_of([&] { kernels_in(binary); }).what(), HasSubstr("missing or damaged"));
  }
}

TEST(Cubins, ALogLineWithNoNumberWhereOneIsDueCountsAsZero) {
  const std::array<std::string, 1> names{"scale"};
  const compile::CompileResult product = backends::cuda::describe_cubin(
      scale_binary("cubin"),
      "ptxas info    : Function properties for scale\n bytes stack frame, 12 bytes spill stores\n",
      names, names);
  EXPECT_EQ(product.kernels.at(0).stack_bytes, 0U);
  EXPECT_EQ(product.kernels[0].spill_bytes, 12U);
}

}  // namespace
}  // namespace kjit::test
