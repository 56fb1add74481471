#include "sweep/probe/shape_probes.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "op/coverage.hpp"
#include "spec/plan/buffers.hpp"
#include "sweep/compile/progress.hpp"

namespace kjit::sweep {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Outcome = ProbeResult::Outcome;

// A probe may cost this many times its budget, where one dimension has to be large.
constexpr double budget_stretch = 16;
// And this many, while the checks of a growing size are quick.
constexpr double quick_budget_stretch = 512;
// For the shapes on which a 32-bit index would overflow.
constexpr auto wide_time_limit = 500ms;

std::int64_t power_of_two_in(std::int64_t size) { return size & -size; }

// The classes of each dimension are tried one at a time, from those most like the tuned shape to
// those least like it. A failure is often a fault, which costs a new worker, so it ends its series.
// Then the classes that passed are tried in pairs.
class ShapeProbes {
 public:
  ShapeProbes(Subject& subject, ProbeRunner& runner, const Settings& small,
              Clock::time_point deadline, const Cancellation* cancellation, op::Evidence& evidence)
      : subject_(subject),
        runner_(runner),
        small_(small),
        deadline_(deadline),
        cancellation_(cancellation),
        evidence_(evidence) {}

  void run() {
    for (const auto& [name, value] : small_) {
      if (const bool* flag = value.get_if<bool>()) {
        try_value(name, {!*flag});
      } else if (const double* real = value.get_if<double>()) {
        for (const double other : {0.75, 1.0, 0.0, -0.75, 1.5 * *real}) try_value(name, {other});
      } else if (value.is_whole() && subject_.is_size(name)) {
        try_sizes(name, std::max<std::int64_t>(value.integer(), 1));  // padding may be 0
      } else if (value.is_whole() && !evidence_.unused.contains(name)) {
        try_modes(name, value.integer());
      }
    }
    try_larger_shapes();
    try_pairs();
    for (const auto& [name, power] : larger_) try_larger(name, power);
    if (can_be_wide()) try_wide_indices();
  }

 private:
  Outcome try_shape(const Settings& shape, bool records_failure = true) {
    if (const op::CheckedShape* known = evidence_.find(shape))
      return known->failure.empty() ? Outcome::passed : Outcome::failed;
    stop_if_cancelled(cancellation_);
    const Clock::time_point start = Clock::now();
    if (start > deadline_) return Outcome::no_evidence;
    const std::optional<spec::Configuration> configuration = subject_.at(shape);
    if (!configuration) return Outcome::no_evidence;
    const ProbeResult result = check_shape(runner_, *configuration, evidence_);
    last_took_ = Clock::now() - start;
    if (result.passed()) add_pass(evidence_, shape, *configuration);
    if (result.timed_out) deadline_ = start;
    // With integers that kjit made up, or a short time limit, the fault may not be the kernel's.
    if (result.failed() && records_failure && !result.timed_out &&
        !subject_.inputs().has_given_integers())
      evidence_.add(op::CheckedShape{shape, result.message});
    return result.outcome;
  }

  // The small shape with this value, and less of the other dimensions if that is too large.
  std::optional<Settings> shape_with(const std::string& name, const Value& value,
                                     double stretch = budget_stretch) {
    Settings shape =
        subject_.shrunk(with_value(small_, name, value), 2 * subject_.budget(),
                        [&](const Settings& other, const spec::Configuration& /*planned*/) {
                          return *find_value(other, name) == value && are_others_known(other, name);
                        });
    const std::optional<spec::Configuration> planned = subject_.plan(shape);
    const std::optional<spec::Configuration> base = subject_.plan(small_);
    if (!planned || !base ||
        subject_.cost_of(*planned) >
            stretch * std::max(subject_.budget(), subject_.cost_of(*base) / 4))
      return std::nullopt;
    return shape;
  }

  // So that a failure is not blamed on the wrong dimension.
  bool are_others_known(const Settings& shape, const std::string& name) const {
    const op::Coverage coverage(evidence_);
    return std::ranges::all_of(shape, [&](const Setting& other) {
      return other.name == name || (coverage.has_passed_like({other}) && !coverage.is_far({other}));
    });
  }

  Outcome try_value(const std::string& name, const Value& value) {
    const std::optional<Settings> shape = shape_with(name, value);
    return shape ? try_shape(*shape) : Outcome::no_evidence;
  }

  // An odd multiple of `power` that the kernel can take. The best is just above `near`, so that
  // full tiles come before the partial one, and has no factor in common with any usual tile.
  std::optional<std::int64_t> size_near(const std::string& name, std::int64_t power,
                                        std::int64_t near) {
    constexpr std::int64_t reach = 24;
    const std::int64_t first = (near / power + 1) | 1;
    std::vector<std::int64_t> odd;
    for (std::int64_t i = 0; i < reach; i += 2) odd.push_back(first + i);
    for (std::int64_t i = std::min(first - 2, reach - 1); i >= 1; i -= 2) odd.push_back(i);
    if (power >= op::widest_vector)
      std::ranges::stable_sort(odd, {}, [](std::int64_t one) { return std::gcd(one, 105) != 1; });
    for (const std::int64_t factor : odd) {
      if (factor * power > 1 && subject_.plan(with_value(small_, name, {factor * power})))
        return factor * power;
    }
    return std::nullopt;
  }

  // The last tile is nearly empty at the first size, and nearly full at the second.
  Outcome try_class(const std::string& name, std::int64_t power, std::int64_t near) {
    const std::int64_t full = near / (2 * power) * (2 * power);
    Outcome best = Outcome::no_evidence;
    for (const std::int64_t size :
         {full + power, full - power, size_near(name, power, near).value_or(0)}) {
      const Outcome outcome = size > 1 ? try_value(name, {size}) : Outcome::no_evidence;
      if (outcome == Outcome::failed) return outcome;
      if (outcome == Outcome::passed) best = outcome;
    }
    return best;
  }

  // Returns the least power of two whose odd multiples passed.
  std::int64_t try_classes(const std::string& name, std::int64_t base) {
    const std::int64_t own = power_of_two_in(base);
    std::int64_t least = own;
    std::int64_t power = op::widest_vector;
    Outcome outcome = try_class(name, power, base);
    while (outcome == Outcome::no_evidence && power < base)
      outcome = try_class(name, power *= 2, base);
    if (outcome == Outcome::failed && own >= op::widest_vector) {
      for (std::int64_t larger = own; larger > power; larger /= 2) {
        const Outcome found = try_class(name, larger, base);
        if (found == Outcome::failed) break;
        if (found == Outcome::passed) least = larger;
      }
      return least;
    }
    if (outcome == Outcome::passed) least = std::min(least, power);
    for (power = op::widest_vector / 2; power >= 1; power /= 2) {
      outcome = try_class(name, power, base);
      if (outcome == Outcome::failed) break;
      if (outcome == Outcome::passed) least = power;
    }
    return least;
  }

  void try_sizes(const std::string& name, std::int64_t base) {
    const std::int64_t least = try_classes(name, base);
    std::vector<std::int64_t> tiny{33, 31, 16, 8, 4, 3, 2, 1};
    if (least > op::widest_vector) tiny = {3 * least, 2 * least, least};
    for (const std::int64_t size : tiny) {
      if (size < base && power_of_two_in(size) >= least &&
          try_value(name, {size}) == Outcome::failed)
        break;
    }
    try_value(name, {std::int64_t{0}});  // which only padding can be
    larger_.emplace_back(name, least);
  }

  // The largest size in (`size`, `beyond`) that the kernel can take, as far as bisection can tell.
  std::optional<std::int64_t> largest_size(const std::string& name, std::int64_t power,
                                           std::int64_t size, std::int64_t beyond) {
    std::int64_t largest = size;
    for (const std::int64_t unit : {power, power * std::gcd<std::int64_t>(size, 105)}) {
      std::int64_t low = size / unit;
      for (std::int64_t high = beyond / unit; high - low > 1;) {
        const std::int64_t middle = std::midpoint(low, high);
        (subject_.plan(with_value(small_, name, {middle * unit})) ? low : high) = middle;
      }
      largest = std::max(largest, low * unit);
    }
    return largest > size ? std::optional(largest) : std::nullopt;
  }

  // Past the size of any shared memory, or until the checks cost too much. If anything else stops
  // it, the dimension is served only as far as it passed.
  void try_larger(const std::string& name, std::int64_t power) {
    constexpr std::int64_t growth = 8;
    const std::int64_t enough =
        std::max<std::int64_t>(1 << 17, 2 * find_value(subject_.shape(), name)->integer());
    bool is_slow = false;
    last_took_ = {};
    for (std::int64_t size = std::max<std::int64_t>(find_value(small_, name)->integer(), 1);
         size < enough && !is_slow;) {
      const std::int64_t wanted = std::min(growth * size, enough);
      const std::optional<std::int64_t> next = size_near(name, power, wanted);
      if (!next || *next < wanted) {
        if (const auto last = largest_size(name, power, size, wanted)) try_value(name, {*last});
        return;
      }
      const std::optional<Settings> shape = shape_with(
          name, {size = *next}, last_took_ < 50ms ? quick_budget_stretch : budget_stretch);
      if (!shape) break;
      const Clock::duration before = std::exchange(last_took_, {});
      if (try_shape(*shape) != Outcome::passed) return;
      const bool is_superlinear =
          before > 0ms && last_took_ > 30ms && last_took_ > 2 * growth * before;
      is_slow = is_superlinear || last_took_ > 250ms;
    }
    evidence_.unbounded.insert(name);
    if (!is_slow) scalable_.insert(name);
  }

  // One that takes every small value is a count, such as a step or a position, and no mode.
  void try_modes(const std::string& name, std::int64_t tuned) {
    constexpr std::int64_t usual_count = 64;
    const bool is_large = tuned >= op::widest_vector;
    bool is_count = true;
    for (std::int64_t value = 0; value <= 8 && (is_count || !is_large); ++value)
      is_count &= try_value(name, {value}) == Outcome::passed || value == 0;
    if (is_count) evidence_.modes.erase(name);
    if (is_count || is_large)
      larger_.emplace_back(name, try_classes(name, is_large ? tuned : usual_count));
  }

  bool is_affordable(const Settings& shape) {
    const std::optional<spec::Configuration> planned = subject_.plan(shape);
    return planned && subject_.cost_of(*planned) <= budget_stretch * subject_.budget();
  }

  void try_scalars_on(const Settings& shape) {
    const op::Coverage coverage(evidence_);
    for (const Setting& dimension : shape) {
      if (subject_.is_size(dimension.name) || evidence_.unused.contains(dimension.name)) continue;
      for (const auto& [name, value] : representatives(coverage, dimension.name)) {
        if (try_shape(with_value(shape, name, value)) == Outcome::failed) break;
      }
    }
  }

  // A small shape may hide what another value does, as when it has only one group or tile.
  void try_larger_shapes() {
    if (is_affordable(subject_.shape())) try_scalars_on(subject_.shape());
    for (const std::int64_t factor : {4, 2}) {
      Settings larger = small_;
      for (auto& [name, value] : larger) {
        if (subject_.is_size(name) && value.get_if<std::int64_t>() != nullptr)
          value = {factor * value.integer()};
      }
      if (!is_affordable(larger)) continue;
      if (try_shape(larger) == Outcome::passed) try_scalars_on(larger);
      return;
    }
  }

  // For each class of the dimension, the smallest of its values that stands for all of it.
  std::vector<Setting> representatives(const op::Coverage& coverage,
                                       const std::string& name) const {
    std::vector<Setting> chosen;
    for (const op::ValueClass& wanted : coverage.classes_of(name)) {
      std::optional<Setting> best;
      for (const auto& [shape, failure] : evidence_.shapes) {
        const Setting one{name, *find_value(shape, name)};
        if (failure.empty() && coverage.class_of(one) == wanted &&
            (!best || (one.value.is_whole() && one.value.integer() < best->value.integer())))
          best = one;
      }
      if (best) chosen.push_back(*best);
    }
    return chosen;
  }

  // Gives each other dimension the value that makes the most new pairs, and costs the least.
  Settings complete(Settings fixed, const op::Coverage& coverage,
                    const std::vector<std::vector<Setting>>& choices) {
    Settings shape = small_;
    for (const auto& [name, value] : fixed) shape = with_value(shape, name, value);
    for (const std::vector<Setting>& values : choices) {
      if (values.empty() || find_value(fixed, values[0].name) != nullptr) continue;
      std::optional<std::pair<std::ptrdiff_t, double>> best;
      Setting chosen{values[0].name, *find_value(shape, values[0].name)};
      for (const Setting& one : values) {
        const std::optional<spec::Configuration> planned =
            subject_.plan(with_value(shape, one.name, one.value));
        if (!planned) continue;
        const std::pair merit{
            std::ranges::count_if(fixed,
                                  [&](const Setting& other) {
                                    return !coverage.has_passed_like({one, other});
                                  }),
            -subject_.cost_of(*planned)};
        if (best && merit <= *best) continue;
        best = merit;
        chosen = one;
      }
      shape = with_value(shape, chosen.name, chosen.value);
      fixed.push_back(chosen);
    }
    return shape;
  }

  void try_pairs() {
    constexpr int max_failures = 3;
    constexpr int max_tries = 150;
    op::Coverage coverage(evidence_);
    std::vector<std::vector<Setting>> choices;
    std::vector<Settings> pairs;
    for (const Setting& dimension : small_) {
      if (evidence_.unused.contains(dimension.name)) continue;
      choices.push_back(representatives(coverage, dimension.name));
      for (std::size_t i = 0; i + 1 < choices.size(); ++i) {
        for (const Setting& one : choices[i]) {
          for (const Setting& other : choices.back()) pairs.push_back({one, other});
        }
      }
    }
    int failures = 0;
    int tries = 0;
    for (const Settings& pair : pairs) {
      if (failures == max_failures || tries == max_tries) break;
      if (coverage.has_passed_like(pair)) continue;
      const Settings shape = complete(pair, coverage, choices);
      if (!is_affordable(shape)) continue;
      ++tries;
      failures += static_cast<int>(try_shape(shape) == Outcome::failed);
      coverage = op::Coverage(evidence_);
    }
  }

  // Data of that size must be made and judged on a GPU.
  bool can_be_wide() const {
    const spec::Configuration& tuned = subject_.tuned();
    const Backend backend = subject_.planning().backend;
    return backend != Backend::host && subject_.inputs().given().empty() &&
           !tuned.kernel->functions.any() &&
           std::ranges::all_of(tuned.reference.functions,
                               [&](const Code& code) { return code.backend == backend; });
  }

  // A shape with just over `count` elements in the buffer, which costs little more than that.
  std::optional<Settings> shape_with_count(const std::string& buffer, std::uint64_t count) {
    constexpr double max_cost_ratio = 3.5;
    const auto count_at = [&](const Settings& shape) {
      const std::optional<spec::Configuration> planned = subject_.plan(shape);
      return planned ? planned->buffers.at(buffer).spec.count : 0;
    };
    for (const Settings& base : {small_, subject_.shape()}) {
      for (const auto& [name, value] : base) {
        if (!scalable_.contains(name) || !subject_.is_size(name) || count_at(base) == 0) continue;
        const auto factor = static_cast<std::int64_t>((count + count / 64) / count_at(base) + 1);
        Settings shape = with_value(base, name, {factor * value.integer()});
        if (count_at(shape) > count && subject_.cost_of(subject_.plan(shape).value()) <
                                           max_cost_ratio * static_cast<double>(count))
          return shape;
      }
    }
    return std::nullopt;
  }

  // A plain reference for a GEMM takes seconds on a buffer of gigabytes, and cannot be stopped, so
  // this times a smaller trial. That size would be served, so a failure there is recorded.
  bool would_be_slow(const std::string& buffer, std::uint64_t count) {
    constexpr int shrink = 16;
    last_took_ = {};
    if (const std::optional<Settings> trial = shape_with_count(buffer, count / shrink))
      try_shape(*trial);
    return shrink * last_took_ > wide_time_limit;
  }

  // First 2^31 elements, and failing that 2^31 bytes.
  void try_wide_indices() {
    constexpr std::uint64_t int_range = std::uint64_t{1} << 31;
    deadline_ = std::min(deadline_, Clock::now() + wide_time_limit);
    const spec::Configuration& tuned = subject_.tuned();
    std::vector<std::string> buffers = tuned.launch.buffers;
    std::ranges::stable_sort(buffers, std::greater(), [&](const std::string& name) {
      return tuned.buffers.at(name).spec.count;
    });
    for (const std::string& name : buffers) {
      for (const std::uint64_t count :
           {int_range, int_range / size_of(tuned.buffers.at(name).spec.type)}) {
        if (evidence_.count_limits.at(name) > count) break;
        const std::optional<Settings> shape = shape_with_count(name, count);
        if (!shape) continue;
        if (would_be_slow(name, count)) return;
        try_shape(*shape, false);
      }
    }
  }

  Subject& subject_;
  ProbeRunner& runner_;
  const Settings& small_;
  Clock::time_point deadline_;
  const Cancellation* cancellation_;
  op::Evidence& evidence_;
  Clock::duration last_took_{};
  std::vector<std::pair<std::string, std::int64_t>>
      larger_;                      // sizes, with their least power of two
  std::set<std::string> scalable_;  // the sizes with which the time grew no faster than the data
};

}  // namespace

std::uint32_t needed_alignment(const spec::Configuration& configuration,
                               const op::Evidence& evidence) {
  std::uint32_t alignment = std::max(16U, evidence.alignment);
  for (const std::string& name : configuration.launch.buffers)
    alignment = std::max(alignment, declaration_of(*configuration.kernel, name).align);
  return alignment;
}

ProbeResult check_shape(ProbeRunner& runner, const spec::Configuration& configuration,
                        const op::Evidence& evidence) {
  ProbeResult plain = runner.run(configuration, Judging::shape);
  if (!plain.passed()) return plain;
  ProbeResult guarded =
      runner.run(configuration, Judging::shape,
                 {.guard_page_alignment = needed_alignment(configuration, evidence)});
  guarded.message.insert(0, "with an unmapped page after each buffer, ");
  return guarded.failed() ? guarded : plain;
}

void add_pass(op::Evidence& evidence, const Settings& shape,
              const spec::Configuration& configuration) {
  op::Evidence pass{.shapes = {{shape}}};
  for (const std::string& name : configuration.launch.buffers) {
    const BufferSpec& buffer = configuration.buffers.at(name).spec;
    pass.count_limits[name] = op::count_limit_above(buffer.count, buffer.type);
  }
  evidence.add(pass);
}

void probe_shapes(Subject& subject, ProbeRunner& runner, const Settings& small,
                  Clock::time_point deadline, const Cancellation* cancellation,
                  op::Evidence& evidence) {
  ShapeProbes(subject, runner, small, deadline, cancellation, evidence).run();
}

}  // namespace kjit::sweep
