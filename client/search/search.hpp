#pragma once

#include <map>
#include <random>
#include <set>
#include <vector>

#include "client/plan/space.hpp"
#include "client/search/surrogate.hpp"
#include "client/spec/budget.hpp"

namespace kjit::sweep {

// Chooses which of one space's configurations to try. Its choices follow from the seed and from
// what it is told.
class Search {
 public:
  Search(const Space& space, Strategy strategy, std::uint64_t seed);

  // Never the same one twice; none once there are no more.
  std::vector<Settings> propose(std::size_t count);

  void learn(Observation observation) { seen_.push_back(std::move(observation)); }

 private:
  struct Candidate {
    Point point;
    Settings params{};  // filled in when the model first needs them
  };

  bool is_ready_to_guide() const;
  void draw(std::size_t count);
  void add_neighbours_of_leaders();
  void offer(const Point& point);
  std::vector<std::size_t> ask_model(std::size_t count);

  const Space& space_;
  Strategy strategy_;
  std::mt19937_64 random_;
  bool is_listed_;
  std::vector<Candidate> pool_;  // all that are left where it is listed, the next one last
  std::set<Point> offered_;      // in the pool, or proposed
  std::map<std::string, Point> proposed_;
  std::vector<Observation> seen_;
  Surrogate surrogate_;
};

}  // namespace kjit::sweep
