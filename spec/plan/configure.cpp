#include "spec/plan/configure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "spec/plan/buffers.hpp"
#include "spec/plan/steps.hpp"

namespace kjit::spec {
namespace {

// A reference's tolerance applies to its floating-point outputs if it has any, and then not to
// integer outputs such as indices.
std::optional<Tolerance> stated_tolerance(const BufferDecl& buffer, ElementType type,
                                          const ReferenceDecl& reference, bool any_floating) {
  if (buffer.tolerance) return buffer.tolerance;
  return is_floating(type) == any_floating ? reference.tolerance : std::nullopt;
}

const PlannedBuffer& add_buffer(Configuration& configuration, const std::string& name,
                                const Scope& scope) {
  if (configuration.buffers.contains(name)) return configuration.buffers.at(name);
  const BufferDecl& declared = declaration_of(*configuration.kernel, name);
  const PlannedBuffer& added = configuration.buffers[name] = evaluate_buffer(declared, scope);
  for (const auto& [target, offset] : added.pointers) {
    const PlannedBuffer& pointed_to = add_buffer(configuration, target, scope);
    if (!pointed_to.pointers.empty())
      declared.location.fail(
          fmt::format("{} points to {}, which is a pointer table too", name, target));
    if (std::cmp_greater(offset, pointed_to.spec.count))
      declared.location.fail(fmt::format("{} points to element {} of {}, which has {}", name,
                                         offset, target, pointed_to.spec.count));
  }
  return added;
}

UseBuffer add_buffers_to(Configuration& configuration, const Scope& scope) {
  return [&](const std::string& name) -> const PlannedBuffer& {
    return add_buffer(configuration, name, scope);
  };
}

void add_compared_outputs(Configuration& configuration, const ReferenceDecl& reference,
                          const Scope& scope) {
  const KernelDecl& kernel = *configuration.kernel;
  const bool any_floating = std::ranges::any_of(configuration.buffers, [](const auto& buffer) {
    return is_output(buffer.second.spec.role) && is_floating(buffer.second.spec.type);
  });
  // A set-up may put an output into a table, so that the launch reaches it without naming it.
  std::vector<std::string> reachable = configuration.launch.buffers;
  reachable.insert(reachable.end(), configuration.setup.buffers.begin(),
                   configuration.setup.buffers.end());
  for (const std::string& name : reachable) {
    PlannedBuffer& planned = configuration.buffers.at(name);
    const BufferSpec& spec = planned.spec;
    if (!is_output(spec.role)) continue;
    const BufferDecl& declared = declaration_of(kernel, name);
    ComparedOutput output{stated_tolerance(declared, spec.type, reference, any_floating), "",
                          declared.expected};
    for (const Definition& file : reference.files) {
      if (file.name != name) continue;
      output.file = tensor_for(planned, file.value.text(scope.lookup()), file.value.location());
    }
    for (const Definition& generator : reference.generators) {
      if (generator.name == name) output.generator = &generator.value;
    }
    if (kernel.functions.reference || !output.file.empty() || output.generator != nullptr ||
        std::ranges::count(configuration.reference.buffers, name) > 0)
      configuration.compared[name] = output;
  }
  if (configuration.compared.empty()) {
    reference.location.fail(fmt::format("none of the outputs of '{}' is given", kernel.name),
                            "; an output has role = \"out\" or \"inout\"");
  }
  for (const auto& [name, location] : kernel.must_differ) {
    if (!configuration.compared.contains(name))
      location.fail(fmt::format("'{}' is not passed to both the control and the reference", name));
  }
}

}  // namespace

Configuration configure(const KernelDecl& kernel, Settings params, Scope& scope) {
  Configuration configuration{.kernel = &kernel, .params = std::move(params)};
  const UseBuffer use_buffer = add_buffers_to(configuration, scope);
  configuration.setup = evaluate_steps(kernel.setup, scope, use_buffer);
  configuration.launch = evaluate_steps(kernel.steps, scope, use_buffer);
  configuration.bytes = kernel.bytes.number(scope.lookup());
  configuration.flops = kernel.flops.number(scope.lookup());
  for (const Definition& column : kernel.columns)
    configuration.columns.push_back({column.name, column.value.evaluate(scope.lookup())});
  if (kernel.reference) {
    Scope inner(scope, *kernel.reference);
    configuration.reference = evaluate_steps(kernel.reference->steps, inner, use_buffer);
    add_compared_outputs(configuration, *kernel.reference, inner);
  }
  if (kernel.check) {
    Scope inner(scope, *kernel.check);
    configuration.check = evaluate_steps(kernel.check->steps, inner, use_buffer);
    if (std::ranges::count(configuration.check.buffers, kernel.check->errors.name) == 0)
      kernel.check->location.fail("a check must be passed `errors`",
                                  "; it sets that i32 to anything but 0 if the outputs are wrong");
  }
  if (kernel.functions.any()) {
    for (const Definition& dimension : scope.planning().spec.problems.at(0).dimensions)
      configuration.shape.push_back({dimension.name, scope.lookup()(dimension.name)});
    for (const BufferDecl& buffer : kernel.buffers) {
      if (buffer.is_for_functions && scope.lookup()(buffer.name) != Value())
        use_buffer(buffer.name);
    }
  }
  return configuration;
}

Configuration configure_reference(const KernelDecl& kernel, Settings params, Scope& scope) {
  Configuration configuration{.kernel = &kernel, .params = std::move(params)};
  if (!kernel.reference) return configuration;
  const UseBuffer use_buffer = add_buffers_to(configuration, scope);
  Scope inner(scope, *kernel.reference);
  configuration.reference = evaluate_steps(kernel.reference->steps, inner, use_buffer);
  for (const auto& [name, location, file] : kernel.reference->files) {
    use_buffer(name);
    configuration.compared[name].file = location.resolve(file.text(inner.lookup()));
  }
  return configuration;
}

}  // namespace kjit::spec
