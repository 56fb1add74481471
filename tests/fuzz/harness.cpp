#include "tests/fuzz/harness.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/files.hpp"

namespace kjit::fuzz {

void require(bool holds, std::string_view invariant) {
  if (!holds) throw std::logic_error(fmt::format("it is not true that {}", invariant));
}

std::string source_path(std::string_view relative) {
  return fmt::format("{}{}", KJIT_SOURCE_DIR "/", relative);
}

std::vector<std::string> source_files(std::string_view folder, std::string_view extension) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(source_path(folder))) {
    if (entry.path().extension() == extension) paths.push_back(entry.path());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::string seed_file(std::string_view name) {
  return without_refusal(
      [&] { return read_file(source_path(fmt::format("tests/fuzz/seeds/{}", name))); });
}

ScratchFile::ScratchFile(std::string_view contents)
    : folder_(std::filesystem::temp_directory_path() / "kjit-fuzz-XXXXXX") {
  require(::mkdtemp(folder_.data()) != nullptr, "a scratch folder can be made");
  without_refusal([&] { write_file(path(), contents); });
}

ScratchFile::~ScratchFile() { remove_tree(folder_); }

}  // namespace kjit::fuzz
