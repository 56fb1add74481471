#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/sweep/recipe.hpp"
#include "kjit/client.hpp"

namespace kjit::sweep {

// The kernels of a sweep, each compiled once however many problems and steps use it.
class Catalog {
 public:
  Catalog(Client& client, Target target) : client_(client), target_(std::move(target)) {}

  // Requests are held back until one is needed, so that the daemon sees whole sets of variants.
  void announce(const Code& code);
  void announce(const Configuration& configuration);

  Kernel kernel(const Code& code);
  std::int64_t constant(const Code& code);

  // Whether all the code that it needs has finished compiling.
  bool is_ready(const Configuration& configuration);

  struct Counts {
    std::size_t compiled = 0;
    std::size_t cache_hits = 0;
    std::string compiler{};
    std::vector<std::string> warnings{};
  };
  Counts counts();

 private:
  void submit();

  Client& client_;
  Target target_;
  std::map<std::string, Source> sources_;  // read once, so that all variants come from one text
  std::map<std::string, std::optional<Kernel>> kernels_;
  std::vector<Code> announced_;
};

}  // namespace kjit::sweep
