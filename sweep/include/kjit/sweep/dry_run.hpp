#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kjit/sweep/terms.hpp"

// What `kjit sweep --dry-run` finds out without running anything.
namespace kjit::sweep {

struct Count {
  double value = 0;
  bool is_exact = true;  // a large space is estimated from a sample
};

// What one `where` condition removes.
struct Removal {
  std::string condition;
  Count removed;  // of those that the conditions before it left
};

struct KernelCounts {
  std::string kernel{};
  Count raw{};  // before any condition
  std::vector<Removal> removals{};
  Count left{};
  std::size_t planned = 0;  // within the budget
  std::vector<std::string> notes{};
  std::uint64_t memory_bytes = 0;  // of the configuration that needs most, before rotation
};

struct ProblemCounts {
  std::string name;
  Settings values;
  std::vector<KernelCounts> kernels;
};

}  // namespace kjit::sweep
