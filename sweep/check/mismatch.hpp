#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"
#include "sweep/check/criteria.hpp"

namespace kjit::sweep {

// How one output differs from its reference.
struct Mismatch {
  std::uint64_t count = 0;
  std::uint64_t first_index = 0;
  std::string element{};    // "y[5, 36]", the first that is wrong
  std::string values{};     // "is -1.2, but should be 1.2 to within 1e-05"
  std::string place{};      // "in the last column"; empty if the errors lie in no pattern
  std::string in_common{};  // "have the wrong sign"; empty if their values share nothing
  ErrorMap map{};
};

Mismatch find_mismatch(const std::string& buffer, const std::vector<std::int64_t>& shape,
                       const OutputValues::Fetch& actual, const OutputValues::Fetch& expected,
                       const Tolerance& tolerance);

// The values of elements that were never written mean nothing, so those are left out.
std::string describe(const Mismatch& mismatch, bool was_written);

}  // namespace kjit::sweep
