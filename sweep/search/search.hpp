#pragma once

#include <map>
#include <random>
#include <set>
#include <vector>

#include "spec/file/budget.hpp"
#include "spec/plan/space.hpp"
#include "sweep/search/surrogate.hpp"

namespace kjit::sweep {

// Chooses which of one space's configurations to try. Its choices depend only on the seed and the
// observations.
class Search {
 public:
  Search(const spec::Space& space, Strategy strategy, std::uint64_t seed);

  // These distinct, valid points are proposed first, in order. Call it before `propose`.
  void start_with(std::vector<spec::Point> points) { given_start_ = std::move(points); }

  // Never proposes a configuration twice. Returns none once the space is exhausted.
  std::vector<Settings> propose(std::size_t count);

  void learn(Observation observation) { seen_.push_back(std::move(observation)); }

 private:
  struct Candidate {
    spec::Point point;
    Settings params{};  // filled in when the model first needs them
  };

  bool is_ready_to_guide() const;
  void draw(std::size_t least, std::size_t count);
  void add_neighbours_of_fastest();
  void add_to_pool(const spec::Point& point);
  const Settings& params_of(Candidate& candidate) const;
  std::vector<std::size_t> pick_given(std::size_t count);
  std::vector<std::size_t> pick_start(std::size_t count);
  std::vector<std::size_t> ask_model(std::size_t count);

  const spec::Space& space_;
  Strategy strategy_;
  std::mt19937_64 random_;
  bool is_listed_;
  // If `is_listed_`, all the remaining points, with the next one last.
  std::vector<Candidate> pool_;
  std::vector<spec::Point> given_start_;  // those not proposed yet
  std::set<spec::Point> pooled_or_proposed_;
  std::map<std::string, spec::Point> proposed_;
  std::vector<Observation> seen_;
  Surrogate surrogate_;
};

}  // namespace kjit::sweep
