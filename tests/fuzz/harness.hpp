#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "kjit/error.hpp"

// What the targets share.
namespace kjit::fuzz {

// A finding unless it holds.
void require(bool holds, std::string_view invariant);

template <class Work>
bool succeeds(Work work) {
  try {
    work();
    return true;
  } catch (const Error&) {
    return false;
  }
}

// For work on what kjit itself has made or accepted, where even a refusal is a finding.
template <class Work>
auto without_refusal(Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throw std::logic_error(std::string("a refusal that should not be: ") + error.what());
  }
}

std::string source_path(std::string_view relative);

// The files at any depth in one of the project's folders, sorted.
std::vector<std::string> source_files(std::string_view folder, std::string_view extension);

std::string seed_file(std::string_view name);

// For the readers that take a path. It goes with its folder, and whatever was made beside it.
class ScratchFile {
 public:
  explicit ScratchFile(std::string_view contents);
  ~ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  std::string path() const { return folder_ + "/input"; }

 private:
  std::string folder_;
};

}  // namespace kjit::fuzz
