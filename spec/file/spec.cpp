#include "spec/file/spec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/files.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "spec/file/call_dimensions.hpp"
#include "spec/file/names.hpp"

namespace kjit::spec {
namespace {

// A launcher that is only a set-up or a reference does not stop a sweep with a run-time compiler.
void set_compiler(SweepSpec& spec, CompilerKind compiler) {
  const bool is_offline = compiler == CompilerKind::nvcc || compiler == CompilerKind::hipcc;
  const auto set = [&](std::vector<StepDecl>& steps, bool with_launchers) {
    for (StepDecl& step : steps) {
      ProgramDecl* program = step.program();
      if (program != nullptr && (with_launchers || step.get_if<LauncherStep>() == nullptr))
        program->compiler = compiler;
    }
  };
  for (KernelDecl& kernel : spec.kernels) {
    kernel.program.compiler = compiler;
    set(kernel.steps, true);
    set(kernel.setup, is_offline);
    if (kernel.reference) set(kernel.reference->steps, is_offline);
    if (kernel.check) set(kernel.check->steps, is_offline);
  }
}

void keep_kernels(SweepSpec& spec, const std::vector<std::string>& wanted) {
  std::vector<std::string> names;
  names.reserve(spec.kernels.size());
  for (const KernelDecl& kernel : spec.kernels) names.push_back(kernel.name);
  for (const std::string& name : wanted) {
    if (std::ranges::count(names, name) == 0)
      throw FileError(
          fmt::format("--kernel {}: {} has only {}", name, spec.path, join(names, ", ")));
  }
  std::erase_if(spec.kernels, [&](const KernelDecl& kernel) {
    return kernel.role != Role::control && std::ranges::count(wanted, kernel.name) == 0;
  });
}

}  // namespace

std::vector<const Expression*> KernelStep::attributes() const {
  std::vector<const Expression*> stated;
  for (const std::optional<Expression>* attribute : {&pdl, &cooperative, &carve_out}) {
    if (attribute->has_value()) stated.push_back(&attribute->value());
  }
  return stated;
}

const ProgramDecl* StepDecl::program() const {
  if (const auto* kernel = get_if<KernelStep>()) return &kernel->program;
  const auto* launcher = get_if<LauncherStep>();
  return launcher != nullptr ? &launcher->program : nullptr;
}

ProgramDecl* StepDecl::program() {
  return const_cast<ProgramDecl*>(std::as_const(*this).program());
}

std::vector<std::string> parameter_names(const KernelDecl& kernel) {
  std::vector<std::string> names;
  for (const Setting& setting : kernel.configs[0]) names.push_back(setting.name);
  for (const Definition& parameter : kernel.params) names.push_back(parameter.name);
  return names;
}

std::vector<Range> ranges_of(const SweepSpec& spec) {
  std::vector<Range> ranges;
  for (const ProblemDecl& problem : spec.problems) {
    if (problem.range) ranges.push_back(*problem.range);
  }
  return ranges;
}

std::vector<std::string> sources_of(const SweepSpec& spec) {
  std::vector<std::string> sources;
  const auto add = [&](const std::vector<StepDecl>& steps, const ProgramDecl& inherited) {
    for (const StepDecl& step : steps) {
      const ProgramDecl& program = step.program() != nullptr ? *step.program() : inherited;
      if (!program.source.empty()) sources.push_back(program.source);
    }
  };
  for (const KernelDecl& kernel : spec.kernels) {
    add(kernel.steps, kernel.program);
    add(kernel.setup, kernel.program);
    if (kernel.reference) add(kernel.reference->steps, kernel.reference->program);
    if (kernel.check) add(kernel.check->steps, kernel.check->program);
  }
  return sources;
}

std::chrono::milliseconds timeout_from_seconds(double seconds) {
  if (!(seconds >= 1e-3 && seconds <= 1e6)) reject("expected 0.001 to 1000000 seconds");
  return std::chrono::milliseconds(std::llround(1e3 * seconds));
}

void set_source(ProgramDecl& program, const std::string& name, const Location& location) {
  program.source = location.resolve(name);
  program.run_error.reset();
  if (!is_file(program.source))
    program.run_error =
        location.error(fmt::format("cannot find '{}'", name), "; looked for " + program.source);
}

SweepSpec load_spec(std::string_view text, const std::string& path, const SweepOptions& options,
                    const SweepTexts* stored) {
  const std::size_t first = text.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  SweepSpec spec = first != std::string::npos && text[first] == '{'
                       ? parse_t1(text, path)
                       : parse_sweep(text, path, stored);
  spec.folder = parent_path(resolve_path(current_directory(), path));
  add_call_dimensions(spec);
  for (const std::string& assignment : options.overrides) apply_override(spec, assignment);
  check_names(spec);
  spec.scalars = find_scalars(spec);
  if (!options.kernels.empty()) keep_kernels(spec, options.kernels);
  if (options.compiler != CompilerKind::automatic) set_compiler(spec, options.compiler);
  if (options.strategy == Strategy::exhaustive) spec.search = {};  // drops a T1 file's budget too
  if (options.strategy) spec.search.stated_strategy = options.strategy;
  if (!options.budget.empty()) spec.search.stated_budget = parse_budget(options.budget);
  if (!options.start_from.empty() && spec.search.strategy() != Strategy::guided)
    reject("--start-from needs a guided search; give --budget, and no other --strategy");
  spec.seed = options.seed.value_or(spec.seed);
  spec.cache = options.cache.value_or(spec.cache);
  if (options.timeout_seconds) {
    spec.timeout = Location{"timeout_seconds"}.with_location(
        [&] { return timeout_from_seconds(options.timeout_seconds.value()); });
  }
  return spec;
}

// The dimensions go in the file's order, which is part of a stored winner's key.
void set_only_problem(SweepSpec& spec, const Settings& shape) {
  for (ProblemDecl problem : spec.problems) {
    const auto is_given = [&](const Definition& dimension) {
      return find_value(shape, dimension.name) != nullptr;
    };
    if (problem.dimensions.size() != shape.size() ||
        !std::ranges::all_of(problem.dimensions, is_given))
      continue;
    for (Definition& dimension : problem.dimensions)
      dimension.value = {*find_value(shape, dimension.name), dimension.location};
    spec.problems = {{"", problem.dimensions}};
    return;
  }
  reject("the dimensions of {} are {}, but the shape is {}", spec.name,
         join(spec.problems.at(0).dimensions, ", ", [](const Definition& one) { return one.name; }),
         describe(shape));
}

void use_data(SweepSpec& spec, const std::map<std::string, Data>& inputs,
              const std::map<std::string, Data>& expected) {
  for (KernelDecl& kernel : spec.kernels) {
    for (BufferDecl& buffer : kernel.buffers) {
      buffer.is_for_functions =
          inputs.contains(buffer.name) || (buffer.is_optional && kernel.functions.any());
      if (inputs.contains(buffer.name)) buffer.data = inputs.at(buffer.name);
      if (expected.contains(buffer.name)) buffer.expected = expected.at(buffer.name);
    }
  }
}

void use_functions(SweepSpec& spec, const Functions& functions) {
  for (KernelDecl& kernel : spec.kernels) {
    if (functions.reference) kernel.reference.emplace().location = kernel.location;
    kernel.functions = functions;
  }
}

void require_runnable(const SweepSpec& spec) {
  const auto require = [](const ProgramDecl& program, const std::vector<StepDecl>& steps) {
    if (program.run_error) throw FileError(*program.run_error);
    for (const StepDecl& step : steps) {
      const auto* call = step.get_if<LibraryStep>();
      if (const auto& error = call != nullptr ? call->run_error : step.program()->run_error)
        throw FileError(*error);
    }
  };
  for (const KernelDecl& kernel : spec.kernels) {
    require(kernel.program, kernel.steps);
    require({}, kernel.setup);
    if (kernel.reference) require(kernel.reference->program, kernel.reference->steps);
    if (kernel.check) require(kernel.check->program, kernel.check->steps);
  }
}

}  // namespace kjit::spec
