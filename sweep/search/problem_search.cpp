#include "sweep/search/problem_search.hpp"

#include <algorithm>
#include <cmath>

namespace kjit::sweep {
namespace {

// A guided search needs this many batches to learn from, even if that leaves compilers idle.
constexpr std::size_t min_batches = 8;
constexpr std::size_t min_batch_size = 4;

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

std::size_t ProblemSearch::max_tries(const spec::Budget& budget, const spec::Space& space) {
  double most = std::min<double>(space.is_exact() ? space.size() : HUGE_VAL, spec::max_listed);
  if (budget.count) most = std::min(most, static_cast<double>(*budget.count));
  if (budget.fraction) most = std::min(most, std::ceil(*budget.fraction * space.size()));
  return static_cast<std::size_t>(most);
}

ProblemSearch::ProblemSearch(const spec::SweepSpec& spec,
                             const std::vector<spec::KernelSpace>& spaces, spec::Problem& problem,
                             std::size_t batch, double seconds, AddConfigurations add,
                             const StartPoints& start_points, AddConfigurations announce)
    : problem_(problem),
      add_(std::move(add)),
      announce_(std::move(announce)),
      batch_(batch),
      seconds_(seconds) {
  const spec::Budget budget = spec.search.budget();
  for (const spec::KernelSpace& space : spaces) {
    const std::size_t most = max_tries(budget, *space.space);
    // If the budget covers every configuration, there is nothing to guide.
    const bool covers_space = !budget.duration && space.space->is_exact() &&
                              static_cast<double>(most) == space.space->size();
    const Strategy strategy = covers_space ? Strategy::exhaustive : spec.search.strategy();
    const bool adapts = strategy == Strategy::guided || budget.duration;
    kernels_.push_back(
        {&space, Search(*space.space, strategy, spec.seed), most,
         adapts ? std::min(batch, std::max(most / min_batches, min_batch_size)) : most});
    if (strategy == Strategy::guided) kernels_.back().search.start_with(start_points(space));
  }
}

double ProblemSearch::space_size() const {
  double size = 0;
  for (const KernelSearch& kernel : kernels_) size += kernel.space->space->size();
  return size;
}

// Adding a configuration waits for its constants to compile. So a long list of such configurations
// is added a few at a time, and the device works while the rest compile.
std::vector<Settings> ProblemSearch::next_of(KernelSearch& kernel) {
  std::deque<Settings>& proposed = kernel.proposed;
  if (proposed.empty()) {
    std::vector<Settings> all = kernel.search.propose(std::min(kernel.batch, kernel.left));
    if (!announce_ || kernel.space->kernel->constants.empty()) return all;
    announce_(*kernel.space, all);
    proposed.assign(all.begin(), all.end());
  }
  std::vector<Settings> next;
  for (; !proposed.empty() && next.size() < batch_; proposed.pop_front())
    next.push_back(std::move(proposed.front()));
  return next;
}

bool ProblemSearch::extend(const ProblemResult& so_far) {
  if (kernels_.empty()) return false;
  for (; learnt_ < so_far.results.size(); ++learnt_) {
    const Result& result = so_far.results[learnt_];
    for (KernelSearch& kernel : kernels_) {
      if (kernel.space->kernel->name == result.kernel)
        kernel.search.learn({result.params, time_for_search(result)});
    }
  }
  for (bool proposed = true; proposed && problem_.configurations.size() == learnt_;) {
    if (learnt_ > 0 && seconds_since(started_) >= seconds_) return false;
    proposed = false;
    for (KernelSearch& kernel : kernels_) {
      if (kernel.left == 0) continue;
      const std::vector<Settings> batch = next_of(kernel);
      const std::size_t before = problem_.configurations.size();
      add_(*kernel.space, batch);
      kernel.left = batch.empty() ? 0 : kernel.left - (problem_.configurations.size() - before);
      proposed = true;
    }
  }
  return problem_.configurations.size() > learnt_;
}

double time_for_search(const Result& result) {
  return result.screened_us == 0 && result.timing ? result.timing->median_us : result.screened_us;
}

double seconds_for_next(const spec::Budget& budget, std::chrono::steady_clock::time_point started,
                        std::size_t problems_left) {
  return budget.duration ? (budget.duration->count() - seconds_since(started)) /
                               static_cast<double>(problems_left)
                         : HUGE_VAL;
}

}  // namespace kjit::sweep
