#pragma once

#include <array>
#include <string>

#include "kjit/sweep/results.hpp"
#include "op/winner_table.hpp"

// Fills a WinnerTable from a sweep's results.
namespace kjit::sweep {

// What a configuration did on the device that counts against it as a winner.
inline constexpr std::array failure_statuses{Status::wrong, Status::fault, Status::timeout};
bool is_failure(Status status);

// The result must have a time.
op::Winner as_winner(const ProblemResult& problem, const Result& result);

void add_trials(const SweepResult& sweep, op::Failures& failures);

// The best of `kernel` on each problem, or of all kernels if that is empty.
op::WinnerTable winners_of(const SweepResult& sweep, const std::string& kernel);

}  // namespace kjit::sweep
