#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "sweep/timing/evaluator.hpp"

namespace kjit::sweep {

// How many times its kernel's best time a screened configuration may take and still enter the race.
double contention_ratio(Backend backend);

TimeOptions screening_options();

// Gives a rough time to each configuration that has passed its check. They are timed in batches,
// while later configurations still compile.
class Screening {
 public:
  Screening(Evaluator& evaluator, double contention_ratio)
      : evaluator_(evaluator), contention_ratio_(contention_ratio) {}

  void add(std::size_t index);

  // Takes note of a time that was measured here or found in the store.
  void note_time(const Result& result);

  bool has_batch() const { return !batch_.empty(); }
  // Whether the batch is large enough or old enough to be timed.
  bool is_batch_due() const;

  // Times the batch and empties it. Returns the configurations that got a time.
  Indices time_batch();

 private:
  double give_up_us(const Indices& indices) const;

  Evaluator& evaluator_;
  double contention_ratio_;
  Indices batch_;
  std::chrono::steady_clock::time_point batch_started_;
  std::map<std::string, double> best_us_;  // by kernel
};

}  // namespace kjit::sweep
