#pragma once

#include <chrono>
#include <deque>
#include <functional>

#include "client/search/search.hpp"
#include "client/sweep/plan.hpp"
#include "client/sweep/results.hpp"

namespace kjit::sweep {

// A replay's batches are this size on every machine. A real sweep's grow to keep its compilers
// busy.
inline constexpr std::size_t replay_batch = 8;

// Gives a problem its configurations a batch at a time: a search for each kernel, within the
// budget.
class Explorer {
 public:
  // Adds these to the problem's configurations, but for any that a late condition removes.
  using Realise = std::function<void(const KernelSpace&, const std::vector<Settings>&)>;

  // `seconds` is this problem's share of a duration.
  Explorer(const SweepSpec& spec, const std::vector<KernelSpace>& spaces, Problem& problem,
           std::size_t batch, double seconds, Realise realise);

  // Learns from the results that are new. False once there is nothing more to try.
  bool extend(const ProblemResult& so_far);

  double space_size() const;  // of all its kernels together

  // The most that it will try of this space.
  static std::size_t allowance(const Budget& budget, const Space& space);

 private:
  struct Lane {
    const KernelSpace* space;
    Search search;
    std::size_t left;
    std::size_t batch;
  };

  Problem& problem_;
  Realise realise_;
  double seconds_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::deque<Lane> lanes_;
  std::size_t learnt_ = 0;
};

// What is left of the sweep's duration, shared evenly among the problems to come.
double seconds_for_next(const Budget& budget, std::chrono::steady_clock::time_point started,
                        std::size_t problems_left);

}  // namespace kjit::sweep
