#include "spec/data/npy.hpp"

#include "spec/data/tensor_file.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/npy_file.hpp"

namespace kjit::fuzz {

void fuzz_npy(std::string_view input) {
  const auto type = static_cast<ElementType>(std::hash<std::string_view>()(input) %
                                             (static_cast<std::size_t>(ElementType::u64) + 1));
  // A buffer is sized by the header alone, long before it is filled.
  std::uint64_t count = 0;
  const bool has_count =
      succeeds([&] { count = spec::measure_tensor(ScratchFile(input).path(), type).count; });
  const std::string elements = spec::decode_npy(input, type);
  require(has_count && elements.size() == count * size_of(type),
          "a file has as many elements as its header says");
}

Seeds npy_seeds() {
  using test::npy_file;
  return {npy_file<float>("<f4", "(2, 2)", {1, 2, 0, 100}),
          npy_file<double>("<f8", "(2,)", {3, 4}, true),
          npy_file<std::uint16_t>("<f2", "(1, 2)", {0x3c00, 0x4000}),
          npy_file<std::int64_t>("<i8", "()", {2}),
          npy_file<std::int16_t>("<i2", "(2,)", {7, 8}),
          npy_file<std::uint64_t>("<u8", "(2,)", {1, 127}),
          npy_file<char>("|b1", "(3,)", {0, 1, 1}),
          npy_file<char>("|u1", "(1, 1, 2)", {5, 6}),
          npy_file<char>("|V2", "(1,)", {'a', 'b'})};
}

}  // namespace kjit::fuzz
