#pragma once

#include <string>
#include <vector>

#include "kjit/kernel.hpp"
#include "kjit/measure_types.hpp"

namespace kjit {

struct TunedQuery {
  std::string job{};      // the sweep's name
  std::string problem{};  // all its dimensions, in any order: "M=8 N=5120 K=5120"
  std::string kernel{};   // if empty, the overall winner
  CacheMode cache = CacheMode::rotate;
  std::string project{};  // the sweep file's folder; needed only if several have this sweep's name
  bool zeroes_scratch = false;  // whether your program zeroes Tuned::zeroed before every launch
};

// The configuration that a sweep found best, ready to launch.
struct Tuned {
  struct Step {
    Kernel kernel;  // use binary() and info().lowered_name to load it in your own context
    Geometry geometry;
  };

  std::string kernel{};
  std::vector<NamedValue> params{};
  double time_us = 0;
  bool checked = false;  // against a reference
  std::vector<Step> setup{};
  std::vector<Step> steps{};
  std::vector<std::string> zeroed{};  // scratch buffers that must hold zeros at every launch

  // Throws if there is no such parameter.
  const std::string& param(const std::string& name) const;
};

}  // namespace kjit
