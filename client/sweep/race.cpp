#include "client/sweep/race.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace kjit::sweep {
namespace {

using namespace std::chrono_literals;
using Entrants = std::vector<Entrant*>;

// For each kernel.
constexpr std::size_t min_contenders = 3;
constexpr std::size_t max_contenders = 96;

constexpr int max_heats = 2;
constexpr std::size_t few_enough = 6;  // finalists, below which a heat would save nothing

// A heat's samples are short, so it drops only what is well beyond the margin for a tie.
constexpr double heat_margin = 0.02;

TimeOptions heat_options() {
  return {.rounds = 8, .sample_time = 200us, .warm_up = 5ms, .budget = 1s, .min_rounds = 4};
}

std::vector<std::size_t> ids_of(const Entrants& entrants) {
  std::vector<std::size_t> ids;
  for (const Entrant* entrant : entrants) ids.push_back(entrant->id);
  return ids;
}

class Race {
 public:
  Race(std::vector<Entrant> entrants, Track& track, double reach)
      : entrants_(std::move(entrants)), track_(track), reach_(reach) {
    // Noise only ever adds time, so the fastest sample is the kindest guide to who might win.
    std::stable_sort(entrants_.begin(), entrants_.end(), [](const Entrant& a, const Entrant& b) {
      return a.fastest_us < b.fastest_us;
    });
  }

  // One that fails may have been the leader that others were dropped against, so all starts over.
  Finals run() {
    while (true) {
      Entrants field = contenders();
      if (field.empty()) return {};
      if (!run_heats(field)) continue;
      if (std::optional<Finals> finals = run_finals(field)) return *finals;
    }
  }

 private:
  Entrants contenders() {
    Entrants field;
    std::map<std::size_t, Entrants> by_kernel;
    for (Entrant& entrant : entrants_) {
      if (!track_.is_sound(entrant.id)) continue;
      Entrants& rivals = by_kernel[entrant.kernel];
      const bool is_close = !rivals.empty() && entrant.fastest_us <= reach_ * rivals[0]->fastest_us;
      if (rivals.size() >= (is_close ? max_contenders : min_contenders)) continue;
      rivals.push_back(&entrant);
      field.push_back(&entrant);
    }
    return field;
  }

  // For each kernel, the place in `field` of its lowest median.
  static std::map<std::size_t, std::size_t> leaders(const Entrants& field,
                                                    const std::vector<Timing>& timings) {
    std::map<std::size_t, std::size_t> places;
    for (std::size_t i = 0; i < field.size(); ++i) {
      std::size_t& leader = places.try_emplace(field[i]->kernel, i).first->second;
      if (timings[i].median_us < timings[leader].median_us) leader = i;
    }
    return places;
  }

  bool run_heats(Entrants& field) {
    for (int heat = 0; heat < max_heats && field.size() > few_enough; ++heat) {
      const std::optional<std::vector<Timing>> timings = track_.time(ids_of(field), heat_options());
      if (!timings) return false;
      const auto leader_of = leaders(field, *timings);
      Entrants survivors;
      for (std::size_t i = 0; i < field.size(); ++i) {
        const Timing& leader = (*timings)[leader_of.at(field[i]->kernel)];
        field[i]->median_us = (*timings)[i].median_us;
        if (!is_slower(estimate_ratio((*timings)[i].samples_us, leader.samples_us, significance),
                       heat_margin))
          survivors.push_back(field[i]);
      }
      const bool worth_another = 4 * survivors.size() < 3 * field.size();
      field = std::move(survivors);
      if (!worth_another) break;
    }
    return true;
  }

  // No entrant is left out whose earlier time beats its kernel's winner: it gets a place, and the
  // final is run again.
  std::optional<Finals> run_finals(Entrants field) {
    while (true) {
      bool all_sound = true;
      for (const Entrant* entrant : field) {
        if (rechecked_.insert(entrant->id).second && !track_.recheck(entrant->id))
          all_sound = false;
      }
      const auto timings = all_sound ? track_.time(ids_of(field), final_options()) : std::nullopt;
      if (!timings) return std::nullopt;

      Finals finals;
      for (std::size_t i = 0; i < field.size(); ++i) finals[field[i]->id] = (*timings)[i];
      const auto leader_of = leaders(field, *timings);
      for (Entrant& entrant : entrants_) {
        if (finals.contains(entrant.id) || !track_.is_sound(entrant.id)) continue;
        if (entrant.median_us < (*timings)[leader_of.at(entrant.kernel)].median_us)
          field.push_back(&entrant);
      }
      if (field.size() == finals.size()) return finals;
    }
  }

  std::vector<Entrant> entrants_;
  Track& track_;
  double reach_;
  std::set<std::size_t> rechecked_;
};

}  // namespace

// With fewer rounds, outliers alone can drop the best.
TimeOptions screening_options() {
  return {.rounds = 3, .sample_time = 60us, .warm_up = 0ms, .budget = 200ms, .min_rounds = 1};
}

TimeOptions final_options() {
  return {.rounds = 24, .sample_time = 400us, .warm_up = 5ms, .budget = 2s, .min_rounds = 8};
}

Finals run_race(std::vector<Entrant> entrants, Track& track, double reach) {
  return Race(std::move(entrants), track, reach).run();
}

std::vector<std::size_t> fastest_first(const Finals& finals) {
  std::vector<std::size_t> ids;
  for (const auto& [id, timing] : finals) ids.push_back(id);
  std::stable_sort(ids.begin(), ids.end(), [&](std::size_t a, std::size_t b) {
    return finals.at(a).median_us < finals.at(b).median_us;
  });
  return ids;
}

std::optional<Estimate> measure_noise(std::size_t id, Track& track) {
  const std::optional<std::vector<Timing>> twins = track.time({id, id}, final_options());
  if (!twins) return std::nullopt;
  return estimate_ratio((*twins)[0].samples_us, (*twins)[1].samples_us, significance);
}

double margin_from(const Estimate& noise) {
  return std::max(least_difference, std::abs(std::log(noise.value)));
}

}  // namespace kjit::sweep
