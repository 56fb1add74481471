#pragma once

#include <string>
#include <vector>

#include "kjit/kernel.hpp"
#include "kjit/measure_types.hpp"

namespace kjit {

struct TunedQuery {
  std::string job{};      // the sweep's name
  std::string problem{};  // all its dimensions, in any order: "M=8 N=5120 K=5120"
  std::string kernel{};   // if empty, whichever won
  CacheMode cache = CacheMode::rotate;
};

// The configuration that a sweep found best, ready to launch.
struct Tuned {
  struct Step {
    Kernel kernel;  // binary() and info().lowered_name load it in a context of your own
    Geometry geometry;
  };

  std::string kernel{};
  std::vector<NamedValue> params{};
  double time_us = 0;
  bool checked = false;  // against a reference
  std::vector<Step> setup{};
  std::vector<Step> steps{};

  // Throws where there is no such parameter.
  const std::string& param(const std::string& name) const;
};

}  // namespace kjit
