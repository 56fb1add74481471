#include "client/plan/configure.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "client/plan/buffers.hpp"
#include "client/plan/steps.hpp"

namespace kjit::sweep {
namespace {

// A reference's tolerance applies to its floating-point outputs if it has any, and then not to
// integer outputs such as indices. The default is a few units in the last place of the type.
Tolerance tolerance_for(const BufferDecl& buffer, ElementType type, const ReferenceDecl& reference,
                        bool any_floating) {
  if (buffer.tolerance) return *buffer.tolerance;
  if (reference.tolerance && is_floating(type) == any_floating) return *reference.tolerance;
  if (!is_floating(type)) return exact();
  switch (type) {
    case ElementType::f64:
      return {1e-12, 1e-12};
    case ElementType::f32:
      return {1e-5, 1e-5};
    case ElementType::f16:
      return {2e-3, 1e-4};
    case ElementType::bf16:
      return {1.6e-2, 1e-4};
    case ElementType::f8e5m2:
      return {0.25, 1e-4};
    default:
      return {0.125, 2e-3};
  }
}

UseBuffer add_buffers_to(Configuration& configuration, const Scope& scope) {
  return [&](const std::string& name) -> const BufferSpec& {
    if (!configuration.buffers.contains(name))
      configuration.buffers[name] =
          evaluate_buffer(declaration_of(*configuration.kernel, name), scope);
    return configuration.buffers.at(name).spec;
  };
}

void add_compared_outputs(Configuration& configuration, const ReferenceDecl& reference,
                          const Scope& scope) {
  const KernelDecl& kernel = *configuration.kernel;
  const bool any_floating = std::ranges::any_of(configuration.buffers, [](const auto& buffer) {
    return is_output(buffer.second.spec.role) && is_floating(buffer.second.spec.type);
  });
  for (const std::string& name : configuration.launch.buffers) {
    BufferSpec& spec = configuration.buffers.at(name).spec;
    if (!is_output(spec.role)) continue;
    ComparedOutput output{
        tolerance_for(declaration_of(kernel, name), spec.type, reference, any_floating)};
    for (const Definition& file : reference.files) {
      if (file.name != name) continue;
      output.file = file.value.location().with_location(
          [&] { return npy_for(spec, file.value.text(scope.lookup()), file.location); });
    }
    if (!output.file.empty() || std::ranges::count(configuration.reference.buffers, name) > 0)
      configuration.compared[name] = output;
  }
  if (configuration.compared.empty()) {
    reference.location.fail(concat("none of the outputs of '", kernel.name, "' is given"),
                            "; an output has role = \"out\" or \"inout\"");
  }
  for (const auto& [name, location] : kernel.must_differ) {
    if (!configuration.compared.contains(name))
      location.fail(concat("'", name, "' is not passed to both the control and the reference"));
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

}  // namespace kjit::sweep
