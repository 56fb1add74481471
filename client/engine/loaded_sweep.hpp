#pragma once

#include <string>

#include "client/spec/spec.hpp"

namespace kjit::sweep {

// What a Sweep holds.
struct LoadedSweep {
  Job job;
  std::string text;  // of the sweep file
  SweepSpec spec;
};

}  // namespace kjit::sweep
