#pragma once

#include <string>

#include "daemon/host_code/stripper.hpp"

namespace kjit::test {

// Removes the host code from one file.
inline std::string without_host_code(const std::string& source, const std::string& entry) {
  host_code::Stripper stripper({entry}, false);
  stripper.add({{"file", source}});
  stripper.remove_host_code("file");
  const compile::Sources edited = stripper.edited();
  return edited.empty() ? source : edited.at("file");
}

}  // namespace kjit::test
