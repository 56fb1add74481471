// Runs the int4 GEMM from a bundle. Every input is 1, so every element of C is K.
//   example_run_bundle int4.kjit M N K
#include <algorithm>
#include <iostream>
#include <kjit/op.hpp>
#include <stdexcept>
#include <string>

#include "memory.hpp"

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: example_run_bundle BUNDLE M N K");
  const long m = std::stol(argv[2]), n = std::stol(argv[3]), k = std::stol(argv[4]);  // NOLINT
  const kjit::Call gemm = kjit::Op::load(argv[1]).plan({{"M", m}, {"N", n}, {"K", k}});
  const auto filled = [&](const char* name, auto value) {
    const auto count = gemm.buffer(name).size_bytes / sizeof value;
    return std::fill_n(allocate<decltype(value)>(count), count, value) - count;
  };
  const kjit::Prepared weights = gemm.prepare({{"codes", filled("codes", 0x99999999)},
                                               {"scales", filled("scales", kjit::f16(1))},
                                               {"packed", filled("packed", 0)}});
  const auto* c = filled("C", kjit::bf16(0));
  gemm.launch(weights,
              {{"C", c}, {"A", filled("A", '\x38')}, {"row_scales", filled("row_scales", 1.F)}});
  synchronize();
  std::cout << "C[0][0] = " << float(c[0]) << ", the last = " << float(c[m * n - 1]) << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
