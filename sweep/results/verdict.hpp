#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"

// The rules for which results are sound and which is best. None of this touches a device.
namespace kjit::sweep {

// Whether it has passed all that it was put through: its check, or with --compile-only its compile.
bool is_sound(const Result& result);

// The message of a result that only a check-only sweep has to explain.
inline constexpr std::string_view no_reference = "there is no reference";

// Whether it passed a comparison with a reference that proves nothing. Its message says why.
inline bool is_doubted(const Result& result) {
  return result.status == Status::ok && !result.checked && !result.message.empty() &&
         result.message != no_reference;
}

// A winning candidate that is doubted, or null. Where nothing was timed, any such candidate.
const Result* doubted_winner(const ProblemResult& problem);

// An unchecked result may be fast only because it is wrong, so it never beats or ties with a
// checked one.
inline bool may_rival(const Result& result, const Result& other) {
  return result.checked || !other.checked;
}

// Sets the problem's `error` unless some result is sound. Where the sweep `has_candidates`, a sound
// baseline or control is not enough. One shard of a problem may well have none, and gets no error.
void require_sound_result(ProblemResult& outcome, bool has_candidates);

// The timings of a final, all from the same rounds, by index into the problem's results.
using Finals = std::map<std::size_t, Timing>;

std::vector<std::size_t> fastest_first(const Finals& finals);
std::vector<std::size_t> least_energy_first(const Finals& finals);

// Gives the finalists their times and intervals, and their energy if that was measured.
void record_finals(ProblemResult& outcome, const Finals& finals);

// Each kernel's best is its first result in `by_speed`, with checked results before the others. The
// overall best is the first that belongs to one of the `ranked` kernels.
void pick_winners(ProblemResult& outcome, const std::vector<std::size_t>& by_speed,
                  const std::set<std::string>& ranked);

// The result that serves a problem: the best of `kernel`, or of all kernels if that is empty.
const Result* winner_of(const ProblemResult& problem, const std::string& kernel);

// The result that other kernels are compared with: the best if there is one, or else the fastest of
// the kernels' bests, with candidates before baselines and controls.
std::optional<std::size_t> anchor_of(const ProblemResult& outcome);

// Fills in ratios, ties and comparisons. The problem must have its winners and its noise.
void compare_finalists(ProblemResult& outcome, const std::set<std::string>& ranked);

// Where a control has failed, removes every winner of the sweep.
void withdraw_void_verdicts(SweepResult& sweep);

}  // namespace kjit::sweep
