#include "spec/plan/formulas.hpp"

#include <fmt/core.h>

#include <set>

#include "spec/file/names.hpp"
#include "spec/plan/buffers.hpp"
#include "spec/plan/keys.hpp"

namespace kjit::spec {
namespace {

using Formulas = std::vector<const Expression*>;

void add_argument(Formulas& all, const ArgumentDecl& argument) {
  all.push_back(&argument.value);
  for (const ArgumentDecl& member : argument.members) add_argument(all, member);
  if (const auto& map = argument.tensor_map)
    all.insert(all.end(), {&map->shape, &map->box, &map->strides, &map->swizzle, &map->when});
}

// A step that makes its own launches counts as one thread, as it does in stored digests.
void add_geometry(Formulas& all, const StepDecl& step) {
  static const Expression zero{Value{std::int64_t{0}}, {}};
  static const Expression one{Value{std::int64_t{1}}, {}};
  if (const auto* kernel = step.get_if<KernelStep>()) {
    all.insert(all.end(), {&kernel->grid, &kernel->block, &kernel->shared_bytes, &kernel->cluster});
    for (const Expression* attribute : kernel->attributes()) all.push_back(attribute);
  } else {
    all.insert(all.end(), {&one, &one, &zero, &one});
  }
}

void add_steps(Formulas& all, const std::vector<StepDecl>& steps) {
  for (const StepDecl& step : steps) {
    all.push_back(&step.entry);
    add_geometry(all, step);
    for (const ArgumentDecl& argument : step.arguments) add_argument(all, argument);
  }
}

std::string as_written(const std::vector<StepDecl>& steps) {
  Formulas all;
  add_steps(all, steps);
  std::string text;
  for (const StepDecl& step : steps) {
    const ProgramDecl* program = step.program();
    if (program == nullptr) continue;
    for (const NameUse& define : program->defines) text += define.name + ";";
    for (const auto& [backend, option] : program->options) all.push_back(&option);
  }
  for (const Expression* formula : all) text += formula->normal_form() + ";";
  return text;
}

Formulas formulas_of(const Configuration& configuration) {
  const KernelDecl& kernel = *configuration.kernel;
  Formulas all;
  for (const Expression& condition : kernel.where) all.push_back(&condition);
  add_steps(all, kernel.setup);
  add_steps(all, kernel.steps);
  for (const LaunchPlan* plan : {&configuration.setup, &configuration.launch}) {
    for (const std::string& name : plan->buffers) {
      if (const auto& shape = declaration_of(kernel, name).shape) all.push_back(&*shape);
    }
  }
  return all;
}

}  // namespace

std::string launch_formulas(const SweepSpec& spec, const Configuration& configuration) {
  const KernelDecl& kernel = *configuration.kernel;
  std::string text;
  std::set<std::string> used;
  for (const Expression* formula : formulas_of(configuration)) {
    text += formula->normal_form() + ";";
    used.merge(names_used_by(*formula, spec, kernel));
  }
  for (const Definitions* definitions : {&kernel.derive, &spec.derive, &kernel.constants}) {
    for (const Definition& definition : *definitions) {
      if (used.contains(definition.name))
        text += fmt::format("{}={};", definition.name, definition.value.normal_form());
    }
  }
  return text;
}

bool is_own_reference(const SweepSpec& spec, const Configuration& configuration) {
  const KernelDecl& kernel = *configuration.kernel;
  const LaunchPlan& reference = configuration.reference;
  if (reference.steps.empty() ||
      reference.functions[0].entry != configuration.launch.functions[0].entry)
    return false;
  const bool has_rivals = spec.kernels.size() > 1 && configuration.params.empty();
  return !has_rivals && kernel.reference.value().derive.empty() &&
         as_written(kernel.reference.value().steps) == as_written(kernel.steps) &&
         compiled_digest(configuration, reference) ==
             compiled_digest(configuration, configuration.launch);
}

}  // namespace kjit::spec
