#include "op/shape_rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/reject.hpp"
#include "base/text.hpp"
#include "spec/expr/elements.hpp"
#include "spec/file/call_dimensions.hpp"
#include "spec/file/names.hpp"
#include "spec/plan/parameter_types.hpp"
#include "spec/plan/scope.hpp"

namespace kjit::op {
namespace {

using spec::Settings;
using spec::Value;

constexpr std::int64_t max_dimension = std::int64_t{1} << 40;

std::vector<std::int64_t> sizes_in(const Value& value) {
  std::vector<std::int64_t> sizes;
  for (const Value& size : value.get_if<spec::List>() != nullptr ? value.list() : spec::List{value})
    sizes.push_back(size.integer());
  return sizes;
}

std::string as_written(const ShapeRules::Buffer& buffer) {
  return join(buffer.axes, ", ",
              [](const ShapeRules::Formula& axis) { return to_text(axis.expression.tree()); });
}

}  // namespace

// Solves the formulas for one dimension after another.
class ShapeRules::Inference {
 public:
  Inference(const ShapeRules& rules, Settings stated) : rules_(rules), known_(std::move(stated)) {}

  const Settings& known() const { return known_; }
  bool knows(const std::string& name) const { return find_value(known_, name) != nullptr; }
  void assume(const std::string& name, const Value& value) { known_.push_back({name, value}); }

  void solve(const std::vector<TensorShape>& tensors) {
    for (const TensorShape& tensor : tensors) solve_axes(tensor, true);
    for (std::size_t before = SIZE_MAX; before != known_.size();) {
      before = known_.size();
      for (const TensorShape& tensor : tensors) {
        solve_type(tensor);
        solve_axes(tensor, false);
      }
    }
  }

  void solve_type(const TensorShape& tensor) {
    const Buffer& buffer = *rules_.find_buffer(tensor.buffer);
    const std::optional<std::string> name = only_unknown(buffer.type);
    if (!name) return;
    spec::List candidates = rules_.find_dimension(*name)->listed;
    candidates.push_back({std::string(to_string(tensor.type))});
    for (const Value& candidate : candidates) {
      try {
        const Value type = evaluate_with(buffer.type, buffer, {*name, candidate});
        if (spec::parse_element_type(type.text()) == tensor.type)
          return learn(*name, candidate, tensor);
      } catch (const Error&) {  // the dimension need not be the name of a type
      }
    }
  }

  // ", since K=4 is from 'w'"
  std::string reason_for(const Buffer& buffer) const {
    const std::set<std::string> used = rules_.dimensions_of(buffer);
    std::vector<std::string> reasons;
    for (const auto& [name, source] : sources_) {
      if (used.contains(name) && source != buffer.declared->name)
        reasons.push_back(
            fmt::format("'{}' gives {}={}", source, name, find_value(known_, name)->text()));
    }
    return reasons.empty() ? "" : ", since " + join(reasons, " and ");
  }

 private:
  std::optional<std::string> only_unknown(const Formula& formula) const {
    std::vector<std::string> unknown;
    std::ranges::copy_if(formula.dimensions, std::back_inserter(unknown),
                         [&](const std::string& name) { return !knows(name); });
    return formula.is_fixed && unknown.size() == 1 ? std::optional(unknown[0]) : std::nullopt;
  }

  Value evaluate_with(const Formula& formula, const Buffer& buffer, spec::Setting trial) const {
    Settings values = known_;
    values.push_back(std::move(trial));
    return rules_.evaluate(formula.expression, values, buffer.kernel);
  }

  void learn(const std::string& name, const Value& value, const TensorShape& source) {
    assume(name, value);
    sources_[name] = source.buffer;
  }

  // Sizes grow with their dimension, so this bisects. Several values may give one size, as for
  // K // 8, and then none is guessed.
  std::optional<std::int64_t> invert(const Formula& axis, const Buffer& buffer,
                                     const std::string& name, std::int64_t size) const {
    const auto size_at = [&](std::int64_t value) -> std::int64_t {
      try {
        return product_of(sizes_in(evaluate_with(axis, buffer, {name, {value}})));
      } catch (const Error&) {  // such as an overflow
        return INT64_MAX;
      }
    };
    std::int64_t low = 1;
    for (std::int64_t high = max_dimension; low < high;) {
      const std::int64_t middle = std::midpoint(low, high);
      if (size_at(middle) < size) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return size_at(low) == size && size_at(low + 1) != size ? std::optional(low) : std::nullopt;
  }

  void solve_axes(const TensorShape& tensor, bool only_plain_names) {
    const Buffer& buffer = *rules_.find_buffer(tensor.buffer);
    for (std::size_t i = 0; i < buffer.axes.size(); ++i) {
      const Formula& axis = buffer.axes[i];
      const std::optional<std::string> name = only_unknown(axis);
      if (!name) continue;
      const std::int64_t size = buffer.is_flat ? product_of(tensor.sizes) : tensor.sizes[i];
      if (to_text(axis.expression.tree()) == *name) {
        learn(*name, {size}, tensor);
      } else if (const auto value =
                     only_plain_names ? std::nullopt : invert(axis, buffer, *name, size)) {
        learn(*name, {*value}, tensor);
      }
    }
  }

  const ShapeRules& rules_;
  Settings known_;
  std::map<std::string, std::string> sources_;  // the buffer that gave each dimension
};

ShapeRules::ShapeRules(std::shared_ptr<const spec::SweepSpec> spec, const std::string& kernel)
    : spec_(std::move(spec)) {
  const Settings implied = plain_call_dimensions(*spec_);
  for (const spec::Definition& dimension : spec_->problems.at(0).dimensions) {
    spec::List& listed =
        dimensions_
            .emplace_back(Dimension{dimension.name,
                                    {},
                                    spec_->scalars.contains(dimension.name),
                                    find_value(implied, dimension.name) != nullptr})
            .listed;
    const auto add = [&](const Value& value) {
      if (std::ranges::count(listed, value) == 0) listed.push_back(value);
    };
    for (const spec::ProblemDecl& problem : spec_->problems) {
      const auto own =
          std::ranges::find(problem.dimensions, dimension.name, &spec::Definition::name);
      if (own == problem.dimensions.end()) continue;
      if (problem.range && problem.range->dimension == dimension.name) add({problem.range->from});
      try {
        const Value values = evaluate(own->value, {}, nullptr);
        std::ranges::for_each(
            values.get_if<spec::List>() != nullptr ? values.list() : spec::List{values}, add);
      } catch (const Error&) {  // its values follow another dimension
      }
    }
  }
  for (const spec::KernelDecl& owner : spec_->kernels) {
    for (const spec::BufferDecl& declared : owner.buffers) {
      if (find_buffer(declared.name) != nullptr || (!kernel.empty() && owner.name != kernel))
        continue;
      Buffer& buffer =
          buffers_.emplace_back(Buffer{&declared, &owner, make_formula(declared.type, owner)});
      if (!declared.shape) continue;
      const spec::Node tree = declared.shape->tree();
      buffer.is_flat = tree.kind != spec::Node::Kind::list;
      for (const spec::Node& axis : buffer.is_flat ? std::vector{tree} : tree.operands)
        buffer.axes.push_back(
            make_formula(spec::Expression::from_tree(axis, declared.location), owner));
    }
  }
}

ShapeRules::Formula ShapeRules::make_formula(spec::Expression expression,
                                             const spec::KernelDecl& kernel) const {
  Formula formula{std::move(expression)};
  for (const std::string& name : names_used_by(formula.expression, *spec_, kernel)) {
    if (find_dimension(name) != nullptr) {
      formula.dimensions.insert(name);
    } else if (std::ranges::count(spec_->derive, name, &spec::Definition::name) == 0 &&
               std::ranges::count(kernel.derive, name, &spec::Definition::name) == 0) {
      formula.is_fixed = false;
    }
  }
  return formula;
}

Value ShapeRules::evaluate(const spec::Expression& expression, const Settings& values,
                           const spec::KernelDecl* kernel) const {
  const spec::Planning planning{*spec_, Backend::host, nullptr};
  return expression.evaluate(spec::Scope(planning, values, kernel).lookup());
}

bool ShapeRules::Buffer::is_bool() const {
  return type.expression.normal_form() ==
         spec::Expression::parse_template("bool", {}).normal_form();
}

bool ShapeRules::has_setups() const {
  return std::ranges::any_of(spec_->kernels,
                             [](const spec::KernelDecl& kernel) { return !kernel.setup.empty(); });
}

std::vector<std::string> ShapeRules::positional() const {
  std::set<std::string> in_setups;
  for (const spec::KernelDecl& kernel : spec_->kernels) {
    spec::KernelDecl alone = kernel;
    alone.steps.clear();
    alone.reference.reset();
    alone.check.reset();
    in_setups.merge(names_used_by(alone, *spec_));
  }
  std::vector<std::string> names;
  for (const Buffer& buffer : buffers_) {
    const BufferRole role = buffer.declared->role;
    if ((role == BufferRole::in || role == BufferRole::inout) &&
        !in_setups.contains(buffer.declared->name))
      names.push_back(buffer.declared->name);
  }
  for (const Dimension& dimension : dimensions_) {
    bool is_given = dimension.is_implied;
    bool may_be_given = false;
    for (const Buffer& buffer : buffers_) {
      const BufferRole role = buffer.declared->role;
      if (role != BufferRole::in && role != BufferRole::inout) continue;
      may_be_given |= dimensions_of(buffer).contains(dimension.name);
      is_given |= buffer.type.dimensions.contains(dimension.name) ||
                  std::ranges::any_of(buffer.axes, [&](const Formula& axis) {
                    return to_text(axis.expression.tree()) == dimension.name;
                  });
    }
    if (is_given) continue;
    if (may_be_given) break;  // a caller could not tell whether it has a place
    names.push_back(dimension.name);
  }
  return names;
}

const ShapeRules::Buffer* ShapeRules::find_buffer(std::string_view name) const {
  const auto found =
      std::ranges::find_if(buffers_, [&](const Buffer& one) { return one.declared->name == name; });
  return found == buffers_.end() ? nullptr : &*found;
}

const ShapeRules::Dimension* ShapeRules::find_dimension(std::string_view name) const {
  const auto found = std::ranges::find(dimensions_, name, &Dimension::name);
  return found == dimensions_.end() ? nullptr : &*found;
}

std::set<std::string> ShapeRules::dimensions_of(const Buffer& buffer) const {
  std::set<std::string> used = buffer.type.dimensions;
  for (const Formula& axis : buffer.axes)
    used.insert(axis.dimensions.begin(), axis.dimensions.end());
  if (const auto& strides = buffer.declared->strides)
    used.merge(make_formula(*strides, *buffer.kernel).dimensions);
  if (buffer.declared->is_optional) used.insert(spec::presence_dimension(buffer.declared->name));
  return used;
}

TensorShape ShapeRules::as_declared(const TensorShape& tensor) const {
  const Buffer& buffer = *find_buffer(tensor.buffer);
  if (buffer.is_flat) return tensor;
  TensorShape joined = with_rank(tensor, buffer.axes.size());
  if (joined.sizes.size() != buffer.axes.size())
    reject("'{}' has the shape [{}], but should have [{}]", tensor.buffer, join(tensor.sizes, ", "),
           as_written(buffer));
  return joined;
}

// Empty unless it has more axes than its buffer.
spec::Sizes ShapeRules::leading_axes(const TensorShape& tensor) const {
  const Buffer& buffer = *find_buffer(tensor.buffer);
  if (buffer.is_flat || buffer.axes.empty() || tensor.sizes.size() <= buffer.axes.size()) return {};
  return {tensor.sizes.begin(), tensor.sizes.end() - std::ssize(buffer.axes) + 1};
}

// [4, 1, W] and [1, 4, W] have as many rows, but their caller expects them to be broadcast.
void ShapeRules::require_same_leading_axes(const std::vector<TensorShape>& tensors) const {
  std::map<std::string, const TensorShape*> by_first_axis;
  for (const TensorShape& tensor : tensors) {
    if (leading_axes(tensor).empty()) continue;
    const std::string axis = to_text(find_buffer(tensor.buffer)->axes[0].expression.tree());
    const TensorShape& first = *by_first_axis.try_emplace(axis, &tensor).first->second;
    if (leading_axes(first) != leading_axes(tensor))
      reject("{} stands for the axes [{}] of '{}', but for [{}] of '{}'", axis,
             join(leading_axes(first), ", "), first.buffer, join(leading_axes(tensor), ", "),
             tensor.buffer);
  }
}

void ShapeRules::add_implied(const std::vector<TensorShape>& tensors, Settings& stated) const {
  for (const TensorShape& tensor : tensors) {
    const spec::BufferDecl& declared = *find_buffer(tensor.buffer)->declared;
    Settings implied = layout_dimensions(declared, tensor);
    if (declared.is_optional) implied.push_back({spec::presence_dimension(tensor.buffer), {true}});
    for (const spec::Setting& dimension : implied) {
      const Value* given = find_value(stated, dimension.name);
      if (given == nullptr) {
        stated.push_back(dimension);
      } else if (*given != dimension.value) {
        reject("{} is {}, but '{}' makes it {}", dimension.name, given->text(), tensor.buffer,
               dimension.value.text());
      }
    }
  }
  for (const auto& [name, plain] : plain_call_dimensions(*spec_)) {
    if (find_value(stated, name) == nullptr)
      stated.push_back({name, plain.get_if<bool>() != nullptr ? Value{false} : plain});
  }
}

Settings ShapeRules::infer(std::vector<TensorShape> tensors, Settings stated,
                           const Settings& fallback) const {
  require_same_leading_axes(tensors);
  for (TensorShape& tensor : tensors) tensor = as_declared(tensor);
  add_implied(tensors, stated);
  Inference inference(*this, stated);
  inference.solve(tensors);
  for (const spec::Setting& dimension : fallback) {
    if (!inference.knows(dimension.name)) inference.assume(dimension.name, dimension.value);
  }
  // An optional input that is left out would most likely have had the first one's type.
  for (const Buffer& buffer : buffers_) {
    if (buffer.declared->is_optional && !tensors.empty())
      inference.solve_type({buffer.declared->name, tensors[0].type, {}});
  }
  Settings shape;
  for (const Dimension& dimension : dimensions_) {
    const std::string& name = dimension.name;
    const auto sized = std::ranges::find_if(buffers_, [&](const Buffer& buffer) {
      const BufferRole role = buffer.declared->role;
      return (role == BufferRole::in || role == BufferRole::inout) &&
             !buffer.declared->is_optional &&
             std::ranges::count(tensors, buffer.declared->name, &TensorShape::buffer) == 0 &&
             (buffer.type.dimensions.contains(name) ||
              std::ranges::any_of(buffer.axes, [&](const Formula& axis) {
                return axis.is_fixed && axis.dimensions.contains(name);
              }));
    });
    if (!inference.knows(name) && (dimension.listed.size() != 1 || sized != buffers_.end())) {
      reject(
          "cannot tell {} from the arguments; pass {}{}=...", name,
          sized == buffers_.end() ? "" : fmt::format("the tensor '{}', or ", sized->declared->name),
          name);
    }
    if (!inference.knows(name)) {
      inference.assume(name, dimension.listed[0]);
      inference.solve(tensors);
    }
    shape.push_back({name, *find_value(inference.known(), name)});
  }
  for (const TensorShape& tensor : tensors) {
    const Buffer& buffer = *find_buffer(tensor.buffer);
    if (const std::optional<TensorShape> expected = shape_of(buffer, shape))
      require_fit(tensor, *expected, inference.reason_for(buffer));
  }
  return shape;
}

std::optional<TensorShape> ShapeRules::shape_of(const Buffer& buffer, const Settings& shape) const {
  const spec::BufferDecl& declared = *buffer.declared;
  if (!declared.shape || !buffer.type.is_fixed ||
      !std::ranges::all_of(buffer.axes, &Formula::is_fixed))
    return std::nullopt;
  const std::optional<ElementType> type =
      spec::parse_element_type(evaluate(declared.type, shape, buffer.kernel).text());
  if (!type) return std::nullopt;  // planning says so
  return TensorShape{declared.name, *type,
                     sizes_in(evaluate(*declared.shape, shape, buffer.kernel))};
}

spec::Sizes ShapeRules::strides_of(const Buffer& buffer, const Settings& shape) const {
  const std::optional<spec::Expression>& strides = buffer.declared->strides;
  return strides ? sizes_in(evaluate(*strides, shape, buffer.kernel)) : spec::Sizes();
}

spec::Sizes ShapeRules::sizes_to_allocate(const TensorShape& wanted,
                                          const std::vector<TensorShape>& tensors) const {
  const Buffer& buffer = *find_buffer(wanted.buffer);
  for (const TensorShape& tensor : tensors) {
    if (tensor.buffer == buffer.declared->like &&
        product_of(tensor.sizes) == product_of(wanted.sizes))
      return tensor.sizes;
  }
  if (buffer.axes.empty()) return buffer.is_flat ? wanted.sizes : spec::Sizes();
  for (const TensorShape& tensor : tensors) {
    spec::Sizes sizes = leading_axes(tensor);
    if (buffer.is_flat || sizes.empty() ||
        find_buffer(tensor.buffer)->axes[0].expression.normal_form() !=
            buffer.axes[0].expression.normal_form())
      continue;
    sizes.insert(sizes.end(), wanted.sizes.begin() + 1, wanted.sizes.end());
    return sizes;
  }
  return wanted.sizes;
}

void ShapeRules::require_fit(const TensorShape& given, const TensorShape& expected,
                             const std::string& reason) const {
  const Buffer& buffer = *find_buffer(given.buffer);
  const std::string subject = fmt::format("'{}' has ", given.buffer);
  if (!spec::can_stand_for(given.type, expected.type))
    reject("{}the type {}, but should have {}{}", subject, to_string(given.type),
           to_string(expected.type), buffer.type.dimensions.empty() ? "" : reason);
  if (buffer.is_flat && product_of(given.sizes) != product_of(expected.sizes))
    reject("{}{} elements, but should have {} = {}{}", subject, product_of(given.sizes),
           as_written(buffer), product_of(expected.sizes), reason);
  if (!buffer.is_flat && !buffer.axes.empty() && as_declared(given).sizes != expected.sizes)
    reject("{}the shape [{}], but should have [{}] = [{}]{}", subject, join(given.sizes, ", "),
           as_written(buffer), join(expected.sizes, ", "), reason);
}

}  // namespace kjit::op
