#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"
#include "op/winner_table.hpp"

// Fills a WinnerTable from a sweep's results.
namespace kjit::sweep {

// What a configuration did on the device that counts against it as a winner.
inline constexpr std::array failure_statuses{Status::wrong, Status::fault, Status::timeout};
bool is_failure(Status status);

// The result must have a time.
op::Winner as_winner(const ProblemResult& problem, const Result& result);

// The passes, and then the failures: nothing says which came first, so no pass undoes one of these.
std::vector<op::Trial> trials_of(std::span<const SweepResult> sweeps);
op::Failures failures_in(std::span<const SweepResult> sweeps);

// The best of `kernel` on each problem, or of all kernels if that is empty.
op::WinnerTable winners_of(const SweepResult& sweep, const std::string& kernel,
                           const op::Failures& failures);

}  // namespace kjit::sweep
