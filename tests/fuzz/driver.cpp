// kjit_fuzz TARGET FOLDER [libFuzzer's options]: puts the target's seeds in FOLDER, and fuzzes.
// kjit_fuzz TARGET FILE: runs one input again.
// kjit_fuzz: lists the targets.

#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "base/files.hpp"
#include "tests/fuzz/target.hpp"

namespace {

const kjit::fuzz::Target* chosen = nullptr;

void plant_seeds(const std::string& folder) {
  kjit::make_directories(folder);
  int count = 0;
  for (const std::string& seed : chosen->seeds())
    kjit::write_file(fmt::format("{}/seed-{}", folder, count++), seed);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  char** const arguments = *argv;
  for (const kjit::fuzz::Target& target : kjit::fuzz::targets()) {
    if (*argc == 1) std::cout << target.name << '\n';
    if (*argc > 2 && target.name == arguments[1]) chosen = &target;
  }
  if (*argc == 1) std::exit(0);
  if (chosen == nullptr) {
    std::cerr << "usage: kjit_fuzz [TARGET FOLDER|FILE [OPTION...]]; alone, it lists the targets\n";
    std::exit(2);
  }
  if (!kjit::is_file(arguments[2])) plant_seeds(arguments[2]);
  arguments[1] = arguments[0];  // libFuzzer would take the target's name for a path
  --*argc;
  ++*argv;
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen->accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}
