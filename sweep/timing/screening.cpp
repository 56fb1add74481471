#include "sweep/timing/screening.hpp"

#include <algorithm>
#include <utility>

#include "sweep/compile/progress.hpp"
#include "sweep/results/verdict.hpp"

namespace kjit::sweep {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t max_batch_size = 24;
constexpr auto max_batch_age = 250ms;

// Screening stops timing a configuration that is this many times too slow to enter the race.
constexpr double give_up_factor = 1.8;

}  // namespace

// A CPU's times get more room, because the compilers that run beside them disturb them.
double contention_ratio(Backend backend) { return backend == Backend::host ? 1.5 : 1.12; }

// With fewer rounds, outliers alone could keep the best configuration out of the race.
TimeOptions screening_options() {
  return {.rounds = 3, .sample_time = 60us, .warm_up = 0ms, .budget = 200ms, .min_rounds = 1};
}

void Screening::add(std::size_t index) {
  if (batch_.empty()) batch_started_ = Clock::now();
  batch_.push_back(index);
}

void Screening::note_time(const Result& result) {
  if (!result.timing) return;
  double& best = best_us_.try_emplace(result.kernel, result.timing->median_us).first->second;
  best = std::min(best, result.timing->median_us);
}

bool Screening::is_batch_due() const {
  return batch_.size() >= max_batch_size ||
         (has_batch() && Clock::now() - batch_started_ > max_batch_age);
}

// 0, for no limit, while one of these belongs to a kernel that has no time yet.
double Screening::give_up_us(const Indices& indices) const {
  double slowest = 0;
  for (const std::size_t index : indices) {
    const auto best = best_us_.find(evaluator_.result(index).kernel);
    if (best == best_us_.end()) return 0;
    slowest = std::max(slowest, best->second);
  }
  return give_up_factor * contention_ratio_ * slowest;
}

Indices Screening::time_batch() {
  Indices timed;
  std::vector<Indices> groups{std::exchange(batch_, {})};
  while (!groups.empty()) {
    Indices group = std::move(groups.back());
    groups.pop_back();
    std::erase_if(group, [&](std::size_t index) { return !is_sound(evaluator_.result(index)); });
    if (group.empty()) continue;
    try {
      TimeOptions options = screening_options();
      options.give_up_us = give_up_us(group);
      if (!evaluator_.time(group, options)) {  // one has failed, so time the others again
        groups.push_back(group);
        continue;
      }
      for (const std::size_t index : group) note_time(evaluator_.result(timed.emplace_back(index)));
    } catch (const Error& error) {  // it does not say which one failed, so time each alone
      if (ends_sweep(error) || group.size() == 1) throw;
      for (const std::size_t index : group) groups.push_back({index});
    }
  }
  return timed;
}

}  // namespace kjit::sweep
