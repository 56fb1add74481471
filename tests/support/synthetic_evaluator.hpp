#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <random>

#include "base/quantile.hpp"
#include "sweep/results/verdict.hpp"
#include "sweep/timing/screening.hpp"

namespace kjit::test {

// Stands in for a device. Its samples have 0.5% of noise and a drift of up to 5% from round to
// round, and one in twenty is an outlier.
class SyntheticEvaluator final : public sweep::Evaluator {
 public:
  // Configurations take turns in belonging to the kernels, which are named "0", "1" and so on.
  SyntheticEvaluator(std::vector<double> true_us, unsigned seed, std::size_t kernels = 1)
      : true_us_(std::move(true_us)), random_(seed) {
    for (std::size_t i = 0; i < true_us_.size(); ++i)
      outcome.results.push_back(
          {.kernel = std::to_string(i % kernels), .status = sweep::Status::ok});
  }

  const sweep::Result& result(std::size_t index) const override {
    return outcome.results.at(index);
  }

  bool check(std::size_t index, std::uint32_t launches) override {
    const auto flaw = fails_at_launch.find(index);
    if (flaw != fails_at_launch.end() && launches >= flaw->second)
      outcome.results.at(index).status = sweep::Status::wrong;
    return is_sound(result(index));
  }

  std::optional<std::vector<Timing>> time(const std::vector<std::size_t>& indices,
                                          const TimeOptions& options) override {
    requests.push_back({indices, options});
    if (const std::optional<std::size_t> failed = while_timing(indices)) {
      outcome.results.at(*failed).status = sweep::Status::fault;
      return std::nullopt;
    }
    std::vector<Timing> timings(indices.size());
    for (std::uint32_t round = 0; round < options.rounds; ++round) {
      const double drift = 1 + 0.025 * (1 + std::sin(phase_ += 0.1));
      for (std::size_t i = 0; i < indices.size(); ++i) {
        const double outlier =
            random_() % 20 == 0 ? 1 + std::exponential_distribution(2.0)(random_) : 1;
        timings[i].samples_us.push_back(true_us_[indices[i]] * drift * outlier *
                                        std::lognormal_distribution(0.0, 0.005)(random_));
        ++samples[indices[i]];
      }
    }
    for (std::size_t i = 0; i < indices.size(); ++i) {
      timings[i].median_us = median(timings[i].samples_us);
      outcome.results.at(indices[i]).timing = timings[i];
    }
    return timings;
  }

  std::optional<std::vector<Timing>> time_finalists(const std::vector<std::size_t>& indices,
                                                    const TimeOptions& options) override {
    return time(indices, options);
  }

  // Gives each configuration a screening time of its own.
  void screen_all() {
    for (std::size_t i = 0; i < true_us_.size(); ++i) time({i}, sweep::screening_options());
  }

  struct Request {
    std::vector<std::size_t> indices;
    TimeOptions options;
  };

  sweep::ProblemResult outcome;
  std::map<std::size_t, int> samples;
  std::vector<Request> requests;
  std::map<std::size_t, std::uint32_t> fails_at_launch;
  // May name a configuration that faults in this request, or throw.
  std::function<std::optional<std::size_t>(const std::vector<std::size_t>&)> while_timing =
      [](const std::vector<std::size_t>&) { return std::nullopt; };

 private:
  std::vector<double> true_us_;
  std::mt19937_64 random_;
  double phase_ = 0;
};

}  // namespace kjit::test
