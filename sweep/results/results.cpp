#include "kjit/sweep/results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/reject.hpp"
#include "base/text.hpp"
#include "sweep/results/verdict.hpp"

namespace kjit::sweep {

std::string_view to_string(Status status) {
  constexpr std::array names{"ok",      "compiled", "compile_error", "launch_error", "fault",
                             "timeout", "wrong",    "pruned",        "skipped"};
  return names.at(static_cast<std::size_t>(status));
}

std::size_t ProblemResult::tried() const {
  std::size_t count = results.size();
  for (const auto& [status, more] : omitted) count += more;
  return count;
}

bool SweepResult::is_void() const {
  return std::any_of(problems.begin(), problems.end(),
                     [](const ProblemResult& problem) { return !problem.control_failure.empty(); });
}

bool SweepResult::succeeded() const {
  return !is_void() &&
         std::all_of(problems.begin(), problems.end(), [](const ProblemResult& problem) {
           return problem.error.empty() && doubted_winner(problem) == nullptr;
         });
}

void SweepResult::warn_once(const std::string& warning) {
  if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
}

SweepResult read_whole_results(const std::string& path) {
  SweepResult results = read_results(path);
  if (results.origin) reject(path + " is one shard of a sweep; join the shards with kjit merge");
  if (std::ranges::any_of(results.problems, &ProblemResult::unconfirmed)) {
    reject(
        "{} has unconfirmed problems; run kjit merge again, on a device of the model that the "
        "shards ran on",
        path);
  }
  return results;
}

std::string title_of(const SweepResult& sweep, const ProblemResult& problem) {
  return std::string(trim(fmt::format("{} {}", problem.name == sweep.name ? "" : problem.name,
                                      describe(problem.values))));
}

std::vector<std::size_t> timed_by_speed(const ProblemResult& problem) {
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < problem.results.size(); ++i) {
    if (problem.results[i].timing) order.push_back(i);
  }
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return problem.results[a].timing.value().median_us <
           problem.results[b].timing.value().median_us;
  });
  return order;
}

}  // namespace kjit::sweep
