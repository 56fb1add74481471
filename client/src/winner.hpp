#pragma once

#include <string>
#include <vector>

#include "kjit/compile_types.hpp"
#include "kjit/device_types.hpp"

namespace kjit::detail {

// What a sweep stores of a kernel's best configuration: enough to compile and launch it again.
struct Winner {
  static constexpr const char* status = "kjit:best";  // of the Measurement that holds it

  struct Step {
    std::string source{};
    std::string library{};
    Variant variant{};
    std::vector<std::string> flags{};
    std::vector<std::string> include_dirs{};
    std::string fingerprint{};
    Geometry geometry{};
  };

  std::string key{};  // of the configuration's own measurement
  std::string arch{};
  std::string cache{};
  bool overall = false;  // it beat the other kernels too
  bool checked = false;
  std::vector<NamedValue> params{};
  std::vector<Step> setup{};
  std::vector<Step> steps{};
};

std::string to_details(const Winner& winner);
Winner winner_from_details(const std::string& details);

}  // namespace kjit::detail
