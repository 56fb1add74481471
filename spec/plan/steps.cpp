#include "spec/plan/steps.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/reject.hpp"
#include "base/text.hpp"
#include "spec/plan/buffers.hpp"

namespace kjit::spec {
namespace {

template <class Size>
std::vector<Size> sizes(const Expression& expression, const Lookup& lookup) {
  return expression.location().with_location([&] {
    std::vector<Size> all;
    for (const Value& value : expression.list(lookup)) {
      if (!std::in_range<Size>(value.integer())) reject("{} is out of range", value.text());
      all.push_back(static_cast<Size>(value.integer()));
    }
    return all;
  });
}

template <class Size>
Size one_size(const Expression& expression, const Lookup& lookup) {
  const std::vector<Size> all = sizes<Size>(expression, lookup);
  if (all.size() != 1) expression.location().fail("expected one number");
  return all[0];
}

Dim3 dimensions(const Expression& expression, const Lookup& lookup) {
  std::vector<std::int64_t> all = sizes<std::int64_t>(expression, lookup);
  if (all.empty() || all.size() > 3) expression.location().fail("expected one to three sizes");
  all.resize(3, 1);
  return {all[0], all[1], all[2]};
}

TensorMap evaluate_map(const TensorMapDecl& map, const Lookup& lookup) {
  return {sizes<std::uint64_t>(map.shape, lookup), sizes<std::uint32_t>(map.box, lookup),
          sizes<std::uint64_t>(map.strides, lookup), one_size<std::uint32_t>(map.swizzle, lookup),
          one_size<std::uint32_t>(map.l2_promotion, lookup)};
}

// An argument, with the alignment that it has as a member of a struct.
struct AlignedArgument : LaunchPlan::Argument {
  std::size_t alignment = 1;
  std::optional<ElementType> type{};  // unless it is a struct or a tensor map
  std::string type_name{};            // likewise; as a launcher's entry spells it
};

AlignedArgument scalar_argument(const Scalar& scalar) {
  return {{scalar.bytes}, scalar.bytes.size(), scalar.type, std::string(to_string(scalar.type))};
}

AlignedArgument named(std::string type_name, AlignedArgument argument) {
  argument.type_name = std::move(type_name);
  return argument;
}

AlignedArgument null_pointer() {
  return scalar_argument({std::string(sizeof(std::uint64_t), '\0'), ElementType::u64});
}

class PlanBuilder {
 public:
  PlanBuilder(Scope& scope, const UseBuffer& use_buffer) : scope_(scope), use_buffer_(use_buffer) {}

  void add(const StepDecl& declared) {
    Code code = scope_.code_of(declared);
    if (trim(code.entry).empty()) declared.entry.location().fail("there is no name");
    const auto* kernel = declared.get_if<KernelStep>();
    LaunchPlan::Step step{plan_.functions.size(),
                          kernel != nullptr ? geometry(*kernel) : Geometry()};
    std::vector<std::string> type_names;
    auto& types = plan_.argument_types.emplace_back();
    for (const ArgumentDecl& argument : declared.arguments) {
      const AlignedArgument evaluated = evaluate(argument);
      step.arguments.push_back({evaluated.bytes, evaluated.references});
      types.push_back(evaluated.type);
      type_names.push_back(evaluated.type_name.empty()
                               ? fmt::format("bytes{}", evaluated.bytes.size())
                               : evaluated.type_name);
    }
    if (code.is<LauncherCode>()) code.entry += fmt::format("({})", join(type_names, ", "));
    if (kernel != nullptr) {
      for (const Definition& symbol : kernel->symbols) add_symbol(symbol, step);
      for (const Expression& buffer : kernel->early) add_early(buffer, step);
    }
    plan_.functions.push_back(std::move(code));
    plan_.steps.push_back(std::move(step));
  }

  LaunchPlan finish() { return std::move(plan_); }

 private:
  Geometry geometry(const KernelStep& step) const {
    const Lookup& lookup = scope_.lookup();
    return {dimensions(step.grid, lookup),
            dimensions(step.block, lookup),
            step.shared_bytes.integer(lookup),
            dimensions(step.cluster, lookup),
            step.pdl && scope_.holds(*step.pdl),
            step.cooperative && scope_.holds(*step.cooperative),
            step.carve_out ? one_size<std::int32_t>(*step.carve_out, lookup) : -1};
  }

  void add_symbol(const Definition& symbol, LaunchPlan::Step& step) {
    const Expression& buffer = symbol.value;
    const Pointer pointer = buffer_named_by(buffer, buffer.evaluate(scope_.lookup()));
    if (pointer.offset != 0) buffer.location().fail("a symbol takes a whole buffer");
    step.symbols.push_back({symbol.name, reference_to(pointer).buffer});
  }

  // A buffer that this configuration does not pass needs no permission.
  void add_early(const Expression& buffer, LaunchPlan::Step& step) {
    const std::string name = buffer_named_by(buffer, buffer.evaluate(scope_.lookup())).buffer;
    const auto passed = std::ranges::find(plan_.buffers, name);
    if (passed == plan_.buffers.end()) return;
    if (use_buffer_(name).spec.role != BufferRole::in)
      buffer.location().fail(fmt::format("'{}' cannot be", name),
                             "; only a buffer whose role is in can");
    if (step.geometry.pdl) step.early.push_back(passed - plan_.buffers.begin());
  }

  LaunchPlan::BufferReference reference_to(const Pointer& pointer) {
    const auto known = std::ranges::find(plan_.buffers, pointer.buffer);
    const auto id = static_cast<LaunchPlan::Id>(known - plan_.buffers.begin());
    if (known == plan_.buffers.end()) plan_.buffers.push_back(pointer.buffer);
    const PlannedBuffer& buffer = use_buffer_(pointer.buffer);
    for (const Pointer& target : buffer.pointers) reference_to(target);
    // An absurd offset must stay out of range, and not wrap round into it.
    const std::uint64_t size = size_of(buffer.spec.type);
    return {id, 0, std::min<std::uint64_t>(pointer.offset, UINT64_MAX / size) * size};
  }

  AlignedArgument evaluate(const ArgumentDecl& argument) {
    const Lookup& lookup = scope_.lookup();
    if (argument.is_stream) return named("stream", null_pointer());
    if (!argument.members.empty()) {
      std::vector<AlignedArgument> members;
      members.reserve(argument.members.size());
      for (const ArgumentDecl& member : argument.members) members.push_back(evaluate(member));
      return lay_out_struct(members);
    }
    const Value value = argument.value.evaluate(lookup);
    if (!argument.tensor_map) {
      if (const auto* scalar = value.get_if<Scalar>()) return scalar_argument(*scalar);
      if (const auto* flag = value.get_if<bool>())
        return named("bool", scalar_argument({{static_cast<char>(*flag)}, ElementType::u8}));
      if (value.get_if<Null>() != nullptr) return named("null", null_pointer());
      if (value.is_number()) {
        argument.value.location().fail(fmt::format("the number {} has no type", value.text()),
                                       "; cast it, as in i32(n) or f32(x)");
      }
    }
    const Pointer target = buffer_named_by(argument.value, value);
    const PlannedBuffer& buffer = use_buffer_(target.buffer);
    AlignedArgument pointer =
        named(buffer.pointers.empty() ? fmt::format("{}*", to_string(buffer.spec.type)) : "table",
              null_pointer());
    pointer.references = {reference_to(target)};
    if (const auto& map = argument.tensor_map; map && map->when.integer(lookup) != 0) {
      pointer.bytes.resize(tensor_map_bytes);
      pointer.alignment = tensor_map_alignment;
      pointer.type.reset();
      pointer.type_name.clear();
      pointer.references[0].tensor_map = evaluate_map(*map, lookup);
    }
    return pointer;
  }

  Scope& scope_;
  const UseBuffer& use_buffer_;
  LaunchPlan plan_;
};

}  // namespace

LaunchPlan evaluate_steps(const std::vector<StepDecl>& steps, Scope& scope,
                          const UseBuffer& use_buffer) {
  PlanBuilder builder(scope, use_buffer);
  for (const StepDecl& step : steps) builder.add(step);
  return builder.finish();
}

}  // namespace kjit::spec
