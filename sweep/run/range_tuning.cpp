#include "sweep/run/range_tuning.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "spec/plan/ranges.hpp"

namespace kjit::sweep {
namespace {

using Neighbours = std::vector<const ProblemResult*>;

constexpr std::size_t seeds_per_neighbour = 6;
constexpr int max_bisections = 4;

// A change of winner is worth locating if one's winner is this much slower on the other's shape.
constexpr double material_loss = 1.03;

// The time of `from`'s winner on the shape of `on`, over that of the winner there. 1 if it was not
// tried.
double loss_of(const ProblemResult& from, const ProblemResult& on) {
  if (!from.best || !on.best) return 1;
  const Result& winner = from.results[*from.best];
  for (const Result& result : on.results) {
    if (result.kernel != winner.kernel || result.params != winner.params) continue;
    return result.timing ? result.timing->median_us / on.results[*on.best].timing.value().median_us
                         : HUGE_VAL;
  }
  return 1;
}

class Refinement {
 public:
  Refinement(const spec::Planning& planning, const spec::AnnounceConstant& announce,
             const spec::Problem& point, const RunProblem& run)
      : planning_(planning),
        announce_(announce),
        point_(point),
        values_(point.range_values),
        run_(run) {}

  std::vector<ProblemResult> run(ProblemResult tuned, const ProblemResult* below) {
    const std::size_t last = values_.size() - 1;
    const ProblemResult& top = results_[last] = std::move(tuned);
    // The range's first value has a neighbour on one side only, so it tries everything.
    const auto neighbours = below == nullptr ? Neighbours{} : Neighbours{&top, below};
    for (std::size_t edge = 0; edge < last && !tune(edge, neighbours); ++edge) {
    }
    const std::size_t middle = last / 2 + (values_[last / 2] % 2 == 0 ? 1 : 0);
    if (middle < last && !results_.contains(middle))
      tune(middle, {&top, &results_.begin()->second});
    for (int i = 0; i < max_bisections && bisect_worst_gap(); ++i) {
    }
    std::vector<ProblemResult> ascending;
    ascending.reserve(results_.size());
    for (auto& [index, result] : results_) ascending.push_back(std::move(result));
    return ascending;
  }

 private:
  bool bisect_worst_gap() {
    double worst = material_loss;
    auto chosen = results_.end();
    for (auto low = results_.begin(), high = std::next(low); high != results_.end(); low = high++) {
      const double loss =
          std::max(loss_of(low->second, high->second), loss_of(high->second, low->second));
      if (high->first - low->first > 1 && loss > worst)
        std::tie(worst, chosen) = std::pair(loss, low);
    }
    if (chosen == results_.end()) return false;
    const auto high = std::next(chosen);
    return tune((chosen->first + high->first) / 2, {&chosen->second, &high->second});
  }

  std::vector<Settings> seeds_for(const spec::KernelDecl& kernel, const spec::Problem& problem,
                                  const Neighbours& neighbours) const {
    std::vector<Settings> seeds;
    for (const ProblemResult* neighbour : neighbours) {
      std::size_t taken = 0;
      for (const std::size_t index : timed_by_speed(*neighbour)) {
        const Result& result = neighbour->results[index];
        if (taken == seeds_per_neighbour) break;
        if (result.kernel != kernel.name ||
            why_excluded(planning_, kernel, result.params, problem.values, neighbour->values))
          continue;
        ++taken;
        if (std::ranges::count(seeds, result.params) == 0) seeds.push_back(result.params);
      }
    }
    return seeds;
  }

  // Returns false if no kernel takes this value.
  bool tune(std::size_t index, const Neighbours& neighbours) {
    spec::Problem problem = moved_to(point_, values_[index]);
    if (!has_candidates(planning_, problem)) return false;
    const std::vector<spec::KernelSpace> spaces = spaces_of(planning_, problem);
    for (const spec::KernelSpace& space : spaces) {
      if (space.kernel->role == Role::candidate)
        add_configurations(planning_, space, seeds_for(*space.kernel, problem, neighbours),
                           announce_, problem);
    }
    for (const spec::KernelSpace& space : spaces) {
      if (space.kernel->role != Role::control || problem.configurations.empty()) continue;
      for (const spec::Point& control : space.space->list())
        add_configurations(planning_, space, {space.space->params(control)}, announce_, problem);
    }
    const bool was_seeded = !problem.configurations.empty();
    ProblemResult result = run_(problem);
    if (was_seeded && !result.error.empty()) {  // the neighbours' winners all fail here
      spec::Problem afresh = moved_to(point_, values_[index]);
      result = run_(afresh);
    }
    results_[index] = std::move(result);
    return true;
  }

  const spec::Planning& planning_;
  const spec::AnnounceConstant& announce_;
  const spec::Problem& point_;
  const std::vector<std::int64_t>& values_;
  const RunProblem& run_;
  std::map<std::size_t, ProblemResult> results_;  // by index into `values_`
};

}  // namespace

std::vector<ProblemResult> refine_stretch(const spec::Planning& planning,
                                          const spec::AnnounceConstant& announce,
                                          const spec::Problem& point, ProblemResult tuned,
                                          const ProblemResult* below, const RunProblem& run) {
  return Refinement(planning, announce, point, run).run(std::move(tuned), below);
}

}  // namespace kjit::sweep
