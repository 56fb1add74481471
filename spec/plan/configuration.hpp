#pragma once

#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <cmath>

#include "protocol/launch_plan.hpp"
#include "spec/expr/layout.hpp"
#include "spec/file/spec.hpp"

namespace kjit::spec {

struct PlannedBuffer {
  BufferSpec spec{};
  std::string file{};                     // a tensor in a file, in place of the fill
  std::vector<Pointer> pointers{};        // the contents of a pointer table
  Data data{};                            // in place of the fill
  std::vector<std::int64_t> shape{};      // empty if it has only a count from a file or a table
  const Expression* generator = nullptr;  // of the index `i`, in place of the fill
  std::vector<Variation> variations{};    // made to those contents, in turn
  double low = -HUGE_VAL;                 // its domain
  double high = HUGE_VAL;
  // Set for a view that is not contiguous, and for an empty buffer. `spec.count` then has all that
  // lies between its first element and its last, but `data` and `file` have only its elements.
  Sizes strides{};

  bool is_view() const { return !strides.empty(); }
  std::uint64_t element_count() const {
    return is_view()
               ? std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies<>())
               : spec.count;
  }

  bool has_domain() const { return std::isfinite(low) || std::isfinite(high); }
  bool is_input() const {
    return (spec.role == BufferRole::in || spec.role == BufferRole::inout) && pointers.empty();
  }
  // Whether its contents are not from its fill.
  bool is_given() const { return data || !file.empty() || generator != nullptr; }

  std::vector<std::int64_t> sizes() const {
    return shape.empty() ? std::vector{static_cast<std::int64_t>(spec.count)} : shape;
  }
  // Of its memory, which has gaps if it is a view.
  Sizes stored_sizes() const {
    return is_view() ? Sizes{static_cast<std::int64_t>(spec.count)} : sizes();
  }
};

// An output that is compared with the reference.
struct ComparedOutput {
  std::optional<Tolerance> tolerance{};  // if none is stated, it follows the reference's values
  std::string file{};                    // a tensor, in place of the reference's launch
  Data data{};  // what the reference function gave for the inputs' own data, if it was asked
  const Expression* generator = nullptr;  // in place of the reference's launch
};

// One choice of a kernel's parameters on one problem, with every expression evaluated.
struct Configuration {
  const KernelDecl* kernel = nullptr;
  Settings params{};
  // Set where its constants do not compile, or where the target lacks what the kernel `needs`. The
  // plans and buffers are then empty.
  std::string failure{};
  bool unsupported = false;  // the failure is of the second kind
  LaunchPlan setup{};
  LaunchPlan launch{};  // what is checked and timed
  LaunchPlan reference{};
  LaunchPlan check{};
  Settings shape{};  // set only where the kernel has Functions, which take it
  std::map<std::string, PlannedBuffer> buffers{};  // of all its plans and Functions
  std::map<std::string, ComparedOutput> compared{};
  double bytes = 0;
  double flops = 0;
  Settings columns{};
  bool is_own_reference = false;  // set once it has compiled
  std::size_t ordinal = 0;  // among the points of all the problem's kernels, in the file's order

  std::array<const LaunchPlan*, 4> plans() const { return {&setup, &launch, &reference, &check}; }
  std::array<LaunchPlan*, 4> plans() { return {&setup, &launch, &reference, &check}; }

  bool has_check() const { return kernel->check || kernel->functions.check; }
  // Whether a reference or a check judges its outputs.
  bool is_judged() const { return !compared.empty() || has_check(); }

  // Each buffer has its original and a copy to launch on, and an output has its expected values
  // too. A reference or a check in the calling program gets its own copy of each input.
  std::uint64_t bytes_to_check() const {
    std::uint64_t total = 0;
    for (const auto& [name, buffer] : buffers) {
      const int copies = (compared.contains(name) ? 3 : 2) +
                         (kernel->functions.any() && buffer.is_input() ? 1 : 0);
      total += copies * buffer.spec.size_bytes();
    }
    return total;
  }
};

// One set of dimensions, and the configurations that this run tries on it.
struct Problem {
  std::string name{};
  Settings values{};
  std::size_t ordinal = 0;                      // among the sweep's problems
  Shard shard{};                                // of this problem's configurations
  std::optional<std::set<std::size_t>> only{};  // these ordinals, in place of a shard
  std::vector<Configuration> configurations{};
  // For a point of a range: the dimension, and the values that it stands for, ascending.
  std::string range_dimension{};
  std::vector<std::int64_t> range_values{};
  bool starts_range = false;

  // What a configuration's expressions see: the dimensions, then its parameters.
  Settings values_with(const Settings& params) const {
    Settings all = values;
    all.insert(all.end(), params.begin(), params.end());
    return all;
  }

  bool includes(std::size_t configuration_ordinal) const {
    return only ? only->contains(configuration_ordinal)
                : configuration_ordinal % shard.count == shard.index;
  }
};

}  // namespace kjit::spec
