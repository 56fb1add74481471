#include "base/files.hpp"
#include "base/text.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/planning.hpp"
#include "tests/fuzz/target.hpp"

namespace kjit::fuzz {

void fuzz_sweep_files(std::string_view input) {
  plan_if_small(spec::parse_sweep(input, source_path("kernel_sources/input.toml")));
}

Seeds sweep_files_seeds() {
  Seeds seeds;
  for (const char* folder : {"tests", "kernel_sources"}) {
    for (const std::string& path : source_files(folder, ".toml")) {
      // The input is read as if it lay one folder up.
      seeds.push_back(replace_all(read_file(path), "include = \"",
                                  fmt::format(R"(include = "{}/)", file_name(parent_path(path)))));
    }
  }
  return seeds;
}

}  // namespace kjit::fuzz
