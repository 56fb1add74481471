#pragma once

#include <string>

#include "kjit/sweep/terms.hpp"
#include "spec/file/spec.hpp"

namespace kjit::sweep {

// What a Sweep holds.
struct LoadedSweep {
  Job job;
  std::string text;  // of the sweep file
  spec::SweepSpec spec;
};

}  // namespace kjit::sweep
