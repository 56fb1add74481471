#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "kjit/sweep/value.hpp"

namespace kjit::sweep {

struct Observation {
  Settings params;
  double time_us;  // 0 where it failed
};

// A Gaussian process over configurations that predicts their speed. docs/search.md has the model.
class Surrogate {
 public:
  // The places in `pool` of the `count` that most deserve a try. At least one observation has a
  // time.
  std::vector<std::size_t> choose(std::vector<Observation> seen,
                                  const std::vector<const Settings*>& pool, std::size_t count);

 private:
  std::map<std::string, float> log_weights_;  // by feature; each fit starts from the last
};

}  // namespace kjit::sweep
