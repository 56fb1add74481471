#include "sweep/timing/race.hpp"

#include <algorithm>
#include <set>

#include "sweep/results/statistics.hpp"

namespace kjit::sweep {
namespace {

using namespace std::chrono_literals;
using Contenders = std::vector<Contender*>;

constexpr int max_eliminations = 2;
constexpr std::size_t max_direct_finalists = 6;  // with so few, elimination would save no time

// Elimination takes short samples, so it drops only what is well beyond the margin for a tie.
constexpr double elimination_margin = 0.02;

// A finalist is checked over as many launches as fit in this time, up to a limit.
constexpr double recheck_us = 20'000;
constexpr double max_rechecks = 12;

TimeOptions elimination_options() {
  return {.rounds = 8, .sample_time = 200us, .warm_up = 5ms, .budget = 1s, .min_rounds = 4};
}

struct RaceSettings {
  // How many of one kernel's configurations enter. Past the least, only those near its best do.
  std::size_t min_entries;
  std::size_t max_entries;
  bool ranks_by_time;  // if not, being slow does not put an entry out, nor being fast bring one in
  TimeOptions final;
};

RaceSettings settings_for(Objective objective) {
  if (objective == Objective::time)
    return {.min_entries = 3, .max_entries = 96, .ranks_by_time = true, .final = final_options()};
  // Long samples leave the GPU little idle time between them.
  return {.min_entries = 8,
          .max_entries = 8,
          .ranks_by_time = false,
          .final = {.rounds = 24,
                    .sample_time = 5ms,
                    .warm_up = 5ms,
                    .budget = 2s,
                    .min_rounds = 8,
                    .energy_rounds = 8}};
}

Indices indices_of(const Contenders& contenders) {
  Indices indices;
  for (const Contender* contender : contenders) indices.push_back(contender->index);
  return indices;
}

class Race {
 public:
  Race(std::vector<Contender> contenders, Evaluator& evaluator, double contention_ratio,
       Objective objective)
      : contenders_(std::move(contenders)),
        evaluator_(evaluator),
        contention_ratio_(contention_ratio),
        settings_(settings_for(objective)) {
    // Noise only ever adds time, so the fastest sample is the safest guide to which might win.
    std::stable_sort(
        contenders_.begin(), contenders_.end(),
        [](const Contender& a, const Contender& b) { return a.fastest_us < b.fastest_us; });
  }

  // If a contender fails, the race starts again, since others may have been dropped for being
  // slower than it.
  Finals run() {
    while (true) {
      Contenders entries = choose_entries();
      if (entries.empty()) return {};
      if (settings_.ranks_by_time && !eliminate(entries)) continue;
      if (std::optional<Finals> finals = run_final(entries)) return *finals;
    }
  }

 private:
  Contenders choose_entries() {
    Contenders entries;
    std::map<std::string, Contenders> by_kernel;
    for (Contender& contender : contenders_) {
      if (!is_sound(evaluator_.result(contender.index))) continue;
      Contenders& of_kernel = by_kernel[contender.kernel];
      const bool is_close = !of_kernel.empty() &&
                            contender.fastest_us <= contention_ratio_ * of_kernel[0]->fastest_us;
      if (of_kernel.size() >= (is_close ? settings_.max_entries : settings_.min_entries)) continue;
      of_kernel.push_back(&contender);
      entries.push_back(&contender);
    }
    return entries;
  }

  // For each kernel, the position in `entries` of its lowest median.
  static std::map<std::string, std::size_t> leaders(const Contenders& entries,
                                                    const std::vector<Timing>& timings) {
    std::map<std::string, std::size_t> positions;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      std::size_t& leader = positions.try_emplace(entries[i]->kernel, i).first->second;
      if (timings[i].median_us < timings[leader].median_us) leader = i;
    }
    return positions;
  }

  bool eliminate(Contenders& entries) {
    for (int run = 0; run < max_eliminations && entries.size() > max_direct_finalists; ++run) {
      const std::optional<std::vector<Timing>> timings =
          evaluator_.time(indices_of(entries), elimination_options());
      if (!timings) return false;
      const auto leader_of = leaders(entries, *timings);
      Contenders survivors;
      for (std::size_t i = 0; i < entries.size(); ++i) {
        const Timing& leader = (*timings)[leader_of.at(entries[i]->kernel)];
        entries[i]->median_us = (*timings)[i].median_us;
        if (!is_slower(estimate_ratio((*timings)[i].samples_us, leader.samples_us, significance),
                       elimination_margin))
          survivors.push_back(entries[i]);
      }
      const bool worth_another = 4 * survivors.size() < 3 * entries.size();
      entries = std::move(survivors);
      if (!worth_another) break;
    }
    return true;
  }

  bool recheck(const Contender& contender) {
    const auto launches =
        static_cast<std::uint32_t>(std::min(recheck_us / contender.median_us, max_rechecks));
    return launches <= min_check_launches || evaluator_.check(contender.index, launches);
  }

  // A contender whose earlier time beats the final time of its kernel's winner is added to the
  // finalists, and the final is run again. Their number is limited: if the device has slowed
  // since screening, or thousands are tied, nearly every contender has such a time.
  std::optional<Finals> run_final(Contenders entries) {
    std::map<std::string, std::size_t> added;  // by kernel
    while (true) {
      bool all_sound = true;
      for (const Contender* contender : entries) {
        if (rechecked_.insert(contender->index).second && !recheck(*contender)) all_sound = false;
      }
      const auto timings = all_sound
                               ? evaluator_.time_finalists(indices_of(entries), settings_.final)
                               : std::nullopt;
      if (!timings) return std::nullopt;

      Finals finals;
      for (std::size_t i = 0; i < entries.size(); ++i) finals[entries[i]->index] = (*timings)[i];
      if (!settings_.ranks_by_time) return finals;
      const auto leader_of = leaders(entries, *timings);
      for (Contender& contender : contenders_) {
        if (finals.contains(contender.index) || !is_sound(evaluator_.result(contender.index)))
          continue;
        if (contender.median_us < (*timings)[leader_of.at(contender.kernel)].median_us &&
            added[contender.kernel]++ < settings_.max_entries)
          entries.push_back(&contender);
      }
      if (entries.size() == finals.size()) return finals;
    }
  }

  std::vector<Contender> contenders_;
  Evaluator& evaluator_;
  double contention_ratio_;
  RaceSettings settings_;
  std::set<std::size_t> rechecked_;
};

}  // namespace

TimeOptions final_options() {
  return {.rounds = 24, .sample_time = 400us, .warm_up = 5ms, .budget = 2s, .min_rounds = 8};
}

std::vector<Contender> contenders_of(const ProblemResult& outcome) {
  std::set<std::string> with_checked;  // these kernels' unchecked results cannot win
  for (const Result& result : outcome.results) {
    if (is_sound(result) && result.checked) with_checked.insert(result.kernel);
  }
  std::vector<Contender> contenders;
  for (std::size_t i = 0; i < outcome.results.size(); ++i) {
    const Result& result = outcome.results[i];
    if (!is_sound(result) || (!result.checked && with_checked.contains(result.kernel))) continue;
    const Timing& timing = result.timing.value();
    contenders.push_back({i, result.kernel, std::ranges::min(timing.samples_us), timing.median_us});
  }
  return contenders;
}

Finals run_race(std::vector<Contender> contenders, Evaluator& evaluator, double contention_ratio,
                Objective objective) {
  return Race(std::move(contenders), evaluator, contention_ratio, objective).run();
}

std::optional<Estimate> measure_noise(std::size_t index, Evaluator& evaluator) {
  const std::optional<std::vector<Timing>> both = evaluator.time({index, index}, final_options());
  if (!both) return std::nullopt;
  return estimate_ratio((*both)[0].samples_us, (*both)[1].samples_us, significance);
}

}  // namespace kjit::sweep
