#pragma once

#include <cstddef>

#include "kjit/sweep.hpp"

namespace kjit::sweep {

// Throws `cancelled` if that has been requested.
inline void stop_if_cancelled(const Cancellation* cancellation) {
  if (cancellation != nullptr && cancellation->is_requested())
    throw Error(ErrorCode::cancelled, "the sweep was cancelled");
}

// Whether an error stops the whole sweep, as opposed to failing one configuration or problem. A
// failure of kjit's own must never become a kernel's status.
inline bool ends_sweep(const Error& error) {
  return error.code() == ErrorCode::unavailable || error.code() == ErrorCode::version_mismatch ||
         error.code() == ErrorCode::cancelled || error.code() == ErrorCode::file_changed ||
         error.code() == ErrorCode::internal || error.code() == ErrorCode::storage;
}

// Reports a sweep's progress to its observer, and gives the sweep the chance to be cancelled.
class Progress {
 public:
  Progress(const RunOptions& options, std::size_t total) : options_(options), total_(total) {}

  // `finished` counts the configurations of the current problem, or of its current batch.
  void report(Stage stage, std::size_t finished) const {
    if (options_.observer != nullptr)
      options_.observer->progress(stage, in_earlier_problems_ + in_earlier_batches_ + finished,
                                  total_);
    stop_if_cancelled(options_.cancellation);
  }

  void add_to_total(std::size_t configurations) { total_ += configurations; }

  void finish_batch(std::size_t configurations) { in_earlier_batches_ += configurations; }

  void finish(const ProblemResult& problem) {
    in_earlier_problems_ += problem.tried();
    in_earlier_batches_ = 0;
    if (options_.observer != nullptr) options_.observer->problem_finished(problem);
    stop_if_cancelled(options_.cancellation);
  }

 private:
  const RunOptions& options_;
  std::size_t total_;
  std::size_t in_earlier_problems_ = 0;
  std::size_t in_earlier_batches_ = 0;
};

}  // namespace kjit::sweep
