#include "spec/plan/scope.hpp"

#include <fmt/core.h>

#include "base/reject.hpp"
#include "protocol/option_files.hpp"
#include "spec/file/call_dimensions.hpp"
#include "spec/file/needs.hpp"
#include "spec/plan/refusals.hpp"

namespace kjit::spec {
namespace {

template <class Named>
const Named* find_named(const std::vector<Named>& all, const std::string& name) {
  for (const Named& one : all) {
    if (one.name == name) return &one;
  }
  return nullptr;
}

}  // namespace

Scope::Scope(const Planning& planning, const Settings& values, const KernelDecl* kernel)
    : planning_(planning), backend_(planning.backend), kernel_(kernel), launch_(kernel) {
  for (const auto& [name, value] : values) values_.emplace(name, value);
}

Scope::Scope(Scope& outer, const ReferenceDecl& reference)
    : planning_(outer.planning_),
      backend_(reference.on_host ? Backend::host : outer.backend_),
      outer_(&outer),
      launch_(&reference) {
  is_cpu_reference_ = reference.on_host;
}

Value Scope::resolve(const std::string& name) {
  if (const auto known = values_.find(name); known != values_.end()) return known->second;
  if (launch_ != nullptr) {
    if (const Definition* derived = find_named(launch_->derive, name))
      return values_[name] = derived->value.evaluate(lookup_);
    if (const Definition* constant = find_named(launch_->constants, name))
      return values_[name] = Value{planning_.evaluate_constant(code_of_constant(*constant))};
  }
  if (outer_ != nullptr) return outer_->resolve(name);
  if (const Definition* derived = find_named(planning_.spec.derive, name))
    return values_[name] = derived->value.evaluate(lookup_);
  if (const BufferDecl* buffer = kernel_ != nullptr ? find_named(kernel_->buffers, name) : nullptr)
    return buffer->is_optional && !resolve(presence_dimension(name)).truth() ? Value()
                                                                             : Value{Pointer{name}};
  if (kernel_ != nullptr && kernel_->check && name == kernel_->check->errors.name)
    return {Pointer{name}};
  if (name == "backend") return {std::string(to_string(planning_.backend))};
  if (name == "compute_capability") return {compute_capability(planning_.arch)};
  if (name == "multiprocessors") return {planning_.multiprocessors};
  if (name == "max_shared_bytes") return {std::int64_t{max_shared_bytes(planning_)}};
  if (name == "warp_size") return {warp_size(planning_.arch)};
  reject("'{}' comes later, so it has no value yet", name);
}

Code Scope::code_of_constant(const Definition& constant) {
  const std::string text = constant.value.text(lookup_);
  return {backend_,
          launch_->program.compiler == CompilerKind::triton
              ? fmt::format("{}.{}", launch_->steps[0].entry.text(lookup_), text)
              : fmt::format("kjit_constant<({})>", text),
          KernelCode{compilation(launch_->program)}};
}

bool Scope::holds(const Expression& condition) const {
  return condition.location().with_location([&] { return condition.evaluate(lookup_).truth(); });
}

Code Scope::code_of(const StepDecl& step) {
  const Location& location = step.entry.location();
  Code code{.backend = backend_,
            .entry = step.entry.text(lookup_),
            .declared_at = fmt::format("{}:{}", location.file, location.line)};
  std::visit([&](const auto& kind) { code.kind = this->evaluate(kind); }, step.kind);
  return code;
}

LibraryCall Scope::evaluate(const LibraryStep& step) const {
  const std::string name = step.library.text(lookup_);
  return {is_built_in_library(name) ? name : step.library.location().resolve(name),
          is_cpu_reference_};
}

Compilation Scope::compilation(const ProgramDecl& program) {
  Compilation code{
      .source = program.source,
      .include_dirs = program.include_dirs,
      .pre_includes = program.pre_includes,
      .compiler = backend_ == Backend::host ? CompilerKind::automatic : program.compiler};
  for (const NameUse& define : program.defines) {
    code.defines.push_back(
        {define.name, define.location.with_location([&] { return resolve(define.name).text(); })});
  }
  std::vector<NameUse> names_in_flags;
  for (const auto& [backend, option] : program.options) {
    if (backend != Backend::automatic && backend != backend_) continue;
    option.collect_names(names_in_flags);
    if (const std::string flag = option.text(lookup_); !flag.empty())
      code.flags.push_back(protocol::with_absolute_paths(flag, option.location().resolve(".")));
  }
  code.has_swept_flags = !names_in_flags.empty();
  if (is_cpu_reference_) code.flags.emplace_back(cpu_reference_flag);
  return code;
}

}  // namespace kjit::spec
