#include "tools/diagnosis/choice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/reject.hpp"
#include "base/text.hpp"
#include "sweep/compile/compile_stage.hpp"
#include "sweep/compile/loaded_sweep.hpp"

namespace kjit::diagnosis {
namespace {

using namespace sweep;

struct Wanted {
  std::string kernel;
  std::vector<NamedValue> values;
};

std::string without_separators(std::string_view text) {
  const std::size_t first = text.find_first_not_of(", ");
  if (first == std::string_view::npos) return "";
  return std::string(text.substr(first, text.find_last_not_of(", ") + 1 - first));
}

// A value runs up to the next name, so that it may have spaces, as in "T=unsigned char".
Wanted parse_config(std::string_view text) {
  Wanted wanted;
  for (std::size_t equals = 0; (equals = text.rfind('=')) != std::string_view::npos;) {
    const std::string_view before = trim(text.substr(0, equals));
    const std::size_t name = before.find_last_of(", ") + 1;
    wanted.values.insert(wanted.values.begin(), {std::string(before.substr(name)),
                                                 without_separators(text.substr(equals + 1))});
    text = before.substr(0, name);
  }
  wanted.kernel = without_separators(text);
  for (const auto& [name, value] : wanted.values) {
    if (value.empty()) reject("--config gives no value for {}", name);
    if (std::ranges::count(wanted.values, name, &NamedValue::name) > 1)
      reject("--config gives {} twice", name);
  }
  return wanted;
}

// Without a name, it is the kernel that has all the parameters, and a candidate if any is.
void keep_one_kernel(spec::SweepSpec& spec, const Wanted& wanted, std::vector<std::string> known) {
  std::vector<std::string> kernels;
  kernels.reserve(spec.kernels.size());
  for (const spec::KernelDecl& kernel : spec.kernels) kernels.push_back(kernel.name);
  if (!wanted.kernel.empty())
    std::erase_if(spec.kernels,
                  [&](const spec::KernelDecl& kernel) { return kernel.name != wanted.kernel; });
  if (spec.kernels.empty())
    reject("there is no kernel '{}'; the file has {}", wanted.kernel, join(kernels, ", "));
  for (const NamedValue& given : wanted.values) {
    for (const spec::KernelDecl& kernel : spec.kernels)
      std::ranges::move(parameter_names(kernel), std::back_inserter(known));
    std::erase_if(spec.kernels, [&](const spec::KernelDecl& kernel) {
      return std::ranges::count(parameter_names(kernel), given.name) == 0;
    });
    if (spec.kernels.empty())
      reject("there is no parameter or dimension '{}'{}", given.name,
             did_you_mean(given.name, known));
  }
  if (std::ranges::count(spec.kernels, Role::candidate, &spec::KernelDecl::role) > 0)
    std::erase_if(spec.kernels,
                  [](const spec::KernelDecl& kernel) { return kernel.role != Role::candidate; });
  if (spec.kernels.size() > 1) {
    reject("say which kernel is meant, as in --config {},...; it may be {}", spec.kernels[0].name,
           join(spec.kernels, " or ", [](const spec::KernelDecl& kernel) { return kernel.name; }));
  }
}

void keep_problems_with(const NamedValue& dimension, std::vector<spec::Problem>& problems) {
  const Setting wanted{dimension.name, spec::read_literal(dimension.value)};
  std::erase_if(problems, [&](const spec::Problem& problem) {
    return std::find(problem.values.begin(), problem.values.end(), wanted) == problem.values.end();
  });
  if (problems.empty()) {
    reject("no problem has {}; to make one, use --set {}", describe(Settings{wanted}),
           describe(Settings{wanted}));
  }
}

void require_one(const spec::Problem& problem) {
  const std::vector<spec::Configuration>& all = problem.configurations;
  if (all.empty())
    reject("a `where` condition rules this configuration out for {}", describe(problem.values));
  std::vector<std::string> open;
  for (std::size_t i = 0; i < all[0].params.size(); ++i) {
    const auto differs = [&](const spec::Configuration& other) {
      return !(other.params[i] == all[0].params[i]);
    };
    if (std::ranges::any_of(all, differs)) open.push_back(all[0].params[i].name);
  }
  if (open.empty()) return;
  reject("{} configurations fit; give one value for {}, as in --config '{}'", all.size(),
         join(open, ", "), describe(all[0].params));
}

}  // namespace

Choice choose(const Sweep& job, const std::string& config, CompiledKernels& kernels) {
  Wanted wanted = parse_config(config);
  const std::vector<std::string> known_dimensions = job.dimensions();
  const auto is_dimension = [&](const NamedValue& given) {
    return std::ranges::count(known_dimensions, given.name) > 0;
  };
  std::vector<NamedValue> dimensions;
  std::ranges::copy_if(wanted.values, std::back_inserter(dimensions), is_dimension);
  std::erase_if(wanted.values, is_dimension);

  auto spec = std::make_unique<spec::SweepSpec>(job.loaded().spec);
  keep_one_kernel(*spec, wanted, known_dimensions);
  for (const auto& [name, value] : wanted.values) {
    const bool is_cxx = value.find_first_of("([<") != std::string::npos;  // such as (Mode)1
    apply_override(*spec,
                   fmt::format("{}={}", name, is_cxx ? fmt::format("['{}']", value) : value));
  }
  require_runnable(*spec);
  const spec::Planning planning = kernels.planning_for(*spec);
  std::vector<spec::Problem> problems = list_problems(planning);
  for (const NamedValue& dimension : dimensions) keep_problems_with(dimension, problems);
  const std::string hint =
      problems.size() > 1 ? fmt::format(" (the first of {} problems)", problems.size()) : "";
  problems.resize(1);
  add_all_configurations(planning, kernels.announcer(), problems);
  require_one(problems[0]);

  const spec::Problem& problem = problems[0];
  kernels.announce(problem.configurations[0]);
  auto [configuration, result, reference_failure] =
      compile_configuration(planning, kernels, problem, problem.configurations[0]);
  if (!reference_failure.empty()) result.message = reference_failure;
  const std::string name(trim(fmt::format("{} {}", result.kernel, describe(result.params))));
  const std::string title = title_of({.name = spec->name}, {problem.name, problem.values}) + hint;
  return {std::move(spec), std::move(configuration), result, name, title};
}

}  // namespace kjit::diagnosis
