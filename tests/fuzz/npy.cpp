#include "client/sweep/npy.hpp"

#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/npy_file.hpp"

namespace kjit::fuzz {

void fuzz_npy(std::string_view input) {
  std::vector<std::uint64_t> counts;
  for (int i = 0; i <= static_cast<int>(ElementType::u64); ++i) {
    const auto type = static_cast<ElementType>(i);
    succeeds([&] { counts.push_back(sweep::decode_npy(input, type).size() / size_of(type)); });
  }
  const ScratchFile file(input);
  const auto count = [&] { return sweep::count_npy(file.path()); };
  // A buffer is sized by the header alone, long before it is filled.
  const std::uint64_t promised = counts.empty() ? count() : without_refusal(count);
  for (const std::uint64_t decoded : counts)
    require(decoded == promised, "a file has as many elements as its header says");
}

Seeds npy_seeds() {
  using test::npy_file;
  return {npy_file<float>("<f4", "(2, 2)", {1, -2, 0.5, 1e30F}),
          npy_file<double>("<f8", "(2,)", {3, 1e-300}, true),
          npy_file<std::uint16_t>("<f2", "(1, 2)", {0x3c00, 0x7e00}),
          npy_file<std::int64_t>("<i8", "()", {-2}),
          npy_file<std::uint64_t>("<u8", "(2,)", {1, UINT64_MAX}),
          npy_file<char>("|b1", "(3,)", {0, 1, 1}),
          npy_file<char>("|V2", "(1,)", {'a', 'b'})};
}

}  // namespace kjit::fuzz
