#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "kjit/sweep/terms.hpp"

namespace kjit::sweep {

struct Observation {
  Settings params;
  double time_us;  // 0 if the configuration failed
};

// How likely a configuration is to be fast, before anything is measured: 1, or less for each large
// size that is not a power of two.
float prior_weight(const Settings& params);

// A Gaussian process over configurations that predicts their speed. docs/guides/search.md has the
// model.
class Surrogate {
 public:
  // Returns the indices in `pool` of the `count` most promising configurations. At least one
  // observation must have a time.
  std::vector<std::size_t> choose(std::vector<Observation> seen,
                                  const std::vector<const Settings*>& pool, std::size_t count);

 private:
  std::map<std::string, float> log_weights_;  // by feature; each fit starts from the last
};

}  // namespace kjit::sweep
