#pragma once

#include <chrono>
#include <deque>
#include <functional>

#include "kjit/sweep/results.hpp"
#include "spec/plan/plan.hpp"
#include "sweep/search/search.hpp"

namespace kjit::sweep {

// A replay uses this batch size on every machine, so that it is repeatable. A real sweep uses a
// larger one if that keeps its compilers busy.
inline constexpr std::size_t replay_batch = 8;

// Gives a problem its configurations a batch at a time: a search for each kernel, within the
// budget.
class ProblemSearch {
 public:
  // Adds these to the problem's configurations, except any that fail a condition that needs a
  // compiled constant.
  using AddConfigurations =
      std::function<void(const spec::KernelSpace&, const std::vector<Settings>&)>;

  // The points that a guided search of this space tries first.
  using StartPoints = std::function<std::vector<spec::Point>(const spec::KernelSpace&)>;

  // `seconds` is this problem's share of a time budget. `announce` starts the compiles of
  // constants, for configurations that will be added later.
  ProblemSearch(const spec::SweepSpec& spec, const std::vector<spec::KernelSpace>& spaces,
                spec::Problem& problem, std::size_t batch, double seconds, AddConfigurations add,
                const StartPoints& start_points, AddConfigurations announce = {});

  // Learns from any new results, and adds the next batch. Returns false once there is nothing more
  // to try.
  bool extend(const ProblemResult& so_far);

  double space_size() const;  // of all its kernels together

  // How many configurations of this space the budget allows.
  static std::size_t max_tries(const spec::Budget& budget, const spec::Space& space);

 private:
  struct KernelSearch {
    const spec::KernelSpace* space;
    Search search;
    std::size_t left;
    std::size_t batch;
    std::deque<Settings> proposed{};  // and not yet added
  };

  std::vector<Settings> next_of(KernelSearch& kernel);

  spec::Problem& problem_;
  AddConfigurations add_;
  AddConfigurations announce_;
  std::size_t batch_;
  double seconds_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::deque<KernelSearch> kernels_;
  std::size_t learnt_ = 0;
};

// The time that a search learns from a result; 0 if it has none.
double time_for_search(const Result& result);

// What is left of the sweep's duration, shared evenly among the problems to come.
double seconds_for_next(const spec::Budget& budget, std::chrono::steady_clock::time_point started,
                        std::size_t problems_left);

}  // namespace kjit::sweep
