#pragma once

#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"

// Makes and lists the files that Op::load reads, as `kjit bundle` does.
namespace kjit::sweep {

struct BundleOptions {
  std::string kernel{};      // if empty, each shape's fastest
  std::string sweep_file{};  // if it is no longer where the results say
  bool force = false;        // accept unchecked winners, and CPU times
};

// The bytes of a bundle. Throws if a winner's code has changed since it was checked.
std::string make_bundle(const std::vector<SweepResult>& sweeps, const BundleOptions& options = {});

// For people to read. `name` is for error messages.
std::string describe_bundle(const std::string& bytes, const std::string& name, bool with_winners);

}  // namespace kjit::sweep
