#include "sweep/probe/subject.hpp"

#include <algorithm>
#include <bit>

#include "base/reject.hpp"
#include "spec/file/names.hpp"
#include "spec/plan/configure.hpp"
#include "spec/plan/keys.hpp"
#include "spec/plan/plan.hpp"
#include "spec/plan/scratch.hpp"
#include "sweep/compile/compile_stage.hpp"
#include "sweep/compile/progress.hpp"

namespace kjit::sweep {
namespace {

bool has_same_code(const LaunchPlan& one, const LaunchPlan& other) {
  return std::ranges::equal(one.functions, other.functions, [](Code a, const Code& b) {
    if (a.compilation() != nullptr && b.compilation() != nullptr)
      a.compilation()->compiler = b.compilation()->compiler;
    return spec::key_of(a) == spec::key_of(b);
  });
}

// Values of about a half or less, the most like `size` first.
std::vector<std::int64_t> smaller_than(std::int64_t size) {
  const std::int64_t power = size & -size;
  std::vector<std::int64_t> values;
  if (power < 16 && size > 3 * power) values.push_back(power * (size / power / 2 | 1));
  values.push_back(static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(size / 2)));
  for (const std::int64_t divisor : {2, 3, 5, 7}) {
    if (size % divisor == 0) values.push_back(size / divisor);
  }
  std::erase_if(values, [](std::int64_t value) { return value < 2; });
  return values;
}

enum class Step : std::uint8_t { to_one_block, shorter_loops, fewer_blocks };

Step step_between(const spec::Configuration& larger, const spec::Configuration& smaller) {
  Step step = Step::shorter_loops;
  for (std::size_t i = 0; i < larger.launch.steps.size(); ++i) {
    const Dim3& from = larger.launch.steps[i].geometry.grid;
    const Dim3& to = smaller.launch.steps[i].geometry.grid;
    if ((from.x > 1 && to.x == 1) || (from.y > 1 && to.y == 1) || (from.z > 1 && to.z == 1))
      return Step::to_one_block;
    if (to.volume() < from.volume()) step = Step::fewer_blocks;
  }
  return step;
}

}  // namespace

Settings with_value(Settings shape, const std::string& dimension, const Value& value) {
  std::ranges::find(shape, dimension, &Setting::name)->value = value;
  return shape;
}

Subject::Subject(const spec::Planning& planning, CompiledKernels& kernels, Settings shape,
                 const spec::Configuration& tuned)
    : kernels_(kernels),
      shape_(std::move(shape)),
      tuned_(tuned),
      kernel_(*tuned.kernel),
      planning_(planning),
      inputs_(tuned, kernels.files()) {
  planning_.evaluate_constant = [this, evaluate = planning.evaluate_constant](const Code& code) {
    const std::string key = spec::key_of(code);
    if (is_learning_constants_ || may_compile_) return constants_[key] = evaluate(code);
    if (!constants_.contains(key)) reject("it would need another constant");
    return constants_.at(key);
  };
  for (spec::BufferDecl& buffer : kernel_.buffers) {
    const auto planned = tuned.buffers.find(buffer.name);
    if (planned == tuned.buffers.end() || !buffer.shape) continue;
    buffer.expected = nullptr;
    if (planned->second.is_given()) buffer.fill.reset();
    sizes_.merge(names_used_by(buffer.strides.value_or(*buffer.shape), planning.spec, kernel_));
  }
  plan(shape_);
  is_learning_constants_ = false;
}

bool Subject::has_compiled_code(const spec::Configuration& planned) const {
  return has_same_code(planned.launch, tuned_.launch) &&
         has_same_code(planned.setup, tuned_.setup) &&
         (may_compile_ || (has_same_code(planned.reference, tuned_.reference) &&
                           has_same_code(planned.check, tuned_.check)));
}

std::optional<spec::Configuration> Subject::plan(const Settings& shape) try {
  if ((!planning_.spec.probe_shapes && shape != shape_ && !may_compile_) ||
      why_excluded(planning_, kernel_, tuned_.params, shape, shape_))
    return std::nullopt;
  spec::Scope scope(planning_, spec::Problem{.values = shape}.values_with(tuned_.params), &kernel_);
  spec::Configuration planned = configure(kernel_, tuned_.params, scope);
  if (!has_compiled_code(planned)) return std::nullopt;
  planned.launch.functions = tuned_.launch.functions;
  planned.setup.functions = tuned_.setup.functions;
  spec::BufferNames zeroed;
  for (const LaunchPlan::Id id : tuned_.launch.steps.at(0).zeroed)
    zeroed.push_back(tuned_.launch.buffers.at(id));
  spec::zero_first(planned.launch, zeroed);
  CompiledConfiguration compiled =
      compile_configuration(planning_, kernels_, {.values = shape}, std::move(planned));
  if (compiled.result.status != Status::compiled) return std::nullopt;
  return std::move(compiled.configuration);
} catch (const Error& error) {
  if (ends_sweep(error)) throw;
  return std::nullopt;
}

std::optional<spec::Configuration> Subject::at(const Settings& shape) {
  std::optional<spec::Configuration> planned = plan(shape);
  return planned && inputs_.fill(*planned) ? planned : std::nullopt;
}

bool Subject::is_used(const std::string& dimension) const {
  return kernel_.functions.any() || names_used_by(kernel_, planning_.spec).contains(dimension);
}

double Subject::cost_of(const spec::Configuration& configuration) const {
  const double per_thread = planning_.backend == Backend::host ? 8 : 1;
  double elements = 0;
  for (const auto& [name, buffer] : configuration.buffers) {
    if (buffer.spec.role != BufferRole::scratch) elements += static_cast<double>(buffer.spec.count);
  }
  double threads = 0;
  for (const LaunchPlan::Step& step : configuration.launch.steps)
    threads += static_cast<double>(step.geometry.grid.volume() * step.geometry.block.volume());
  return std::max(elements, per_thread * threads);
}

double Subject::budget() const { return planning_.backend == Backend::host ? 1 << 14 : 1 << 19; }

Settings Subject::shrunk(Settings shape, double budget, const Accepts& accepts) {
  constexpr double too_large_for_two_blocks = 4;
  constexpr double least_gain = 0.95;
  for (std::optional<spec::Configuration> current = plan(shape);
       current && cost_of(*current) > budget;) {
    const double cost = cost_of(*current);
    std::pair<Step, std::int64_t> best_rank{};
    std::optional<spec::Configuration> best;
    Settings best_shape;
    for (const auto& [name, value] : shape) {
      if (!is_size(name) || value.get_if<std::int64_t>() == nullptr) continue;
      for (const std::int64_t smaller : smaller_than(value.integer())) {
        const Settings other = with_value(shape, name, {smaller});
        std::optional<spec::Configuration> planned = plan(other);
        if (!planned || cost_of(*planned) > least_gain * cost ||
            (accepts && !accepts(other, *planned)))
          continue;
        const std::pair rank{step_between(*current, *planned), value.integer()};
        if (rank > best_rank &&
            (rank.first != Step::to_one_block || cost > too_large_for_two_blocks * budget)) {
          best_rank = rank;
          best = std::move(planned);
          best_shape = other;
        }
        break;
      }
    }
    if (best) shape = best_shape;
    current = std::move(best);
  }
  return shape;
}

}  // namespace kjit::sweep
