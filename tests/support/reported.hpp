#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"

// Results that are made by hand, for the reports.
namespace kjit::test::reported {

// A checked configuration of the kernel `k`, whose interval is 1% to each side.
inline sweep::Result timed(std::int64_t rows, double time_us) {
  return {.kernel = "k",
          .params = {{"ROWS", {rows}}},
          .status = sweep::Status::ok,
          .checked = true,
          .timing = Timing{.samples_us = {time_us}, .median_us = time_us},
          .interval = sweep::Estimate{time_us, 0.99 * time_us, 1.01 * time_us}};
}

inline sweep::Result failed(std::int64_t rows, sweep::Status status, const std::string& message) {
  return {.kernel = "k", .params = {{"ROWS", {rows}}}, .status = status, .message = message};
}

// Its fastest result is its best.
inline sweep::ProblemResult problem(std::int64_t n, const std::vector<sweep::Result>& results) {
  sweep::ProblemResult made{.name = "job", .values = {{"N", {n}}}, .results = results};
  if (const std::vector<std::size_t> order = timed_by_speed(made); !order.empty())
    made.best = made.best_by_kernel["k"] = order[0];
  return made;
}

inline sweep::SweepResult run(const std::vector<sweep::ProblemResult>& problems) {
  return {.name = "job",
          .device = {.backend = Backend::cuda, .name = "H100", .arch = "sm_90a"},
          .problems = problems};
}

}  // namespace kjit::test::reported
