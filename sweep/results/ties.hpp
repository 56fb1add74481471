#pragma once

#include <cstddef>

#include "kjit/sweep/results.hpp"

namespace kjit::sweep {

// The rule for when two finalists are tied. Their samples must come from the same rounds.
class TieRule {
 public:
  // `noise` is the ratio that the winner got when it was timed against itself.
  TieRule(std::size_t finalists, const Estimate& noise);
  // The problem must have its noise.
  explicit TieRule(const ProblemResult& problem);

  Estimate ratio(const Timing& a, const Timing& b) const;

  // Whether `timing` is not shown to be slower than the winner's, or to use more energy if both
  // have that measured.
  bool ties_with_winner(const Timing& timing, const Timing& winner) const;
  // The same where neither is known to be the winner.
  bool are_tied(const Timing& a, const Timing& b) const;

 private:
  double alpha_;
  double margin_;
};

// Whether a result is tied with the best configuration of its own kernel.
bool is_tied_in_kernel(const ProblemResult& problem, const Result& result);

}  // namespace kjit::sweep
