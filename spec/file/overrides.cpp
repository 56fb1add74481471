#include <fmt/core.h>

#include <algorithm>

#include "base/reject.hpp"
#include "base/text.hpp"
#include "spec/file/spec.hpp"

namespace kjit::spec {
namespace {

// "1,2.5,true,half" is four literals. With a bracket in it, the text is an expression.
Expression read_values(const std::string& text, const Location& location) {
  if (text.find_first_of("([") != std::string::npos) return Expression::parse(text, location);
  List values;
  for (const std::string& piece : split(text, ','))
    values.push_back(read_literal(std::string(trim(piece)), location));
  if (values.empty()) location.fail("there are no values");
  return {Value{values}, location};
}

bool replace(Definitions& definitions, const Definition& wanted, std::vector<std::string>& known) {
  bool found = false;
  for (Definition& definition : definitions) {
    known.push_back(definition.name);
    if (definition.name != wanted.name) continue;
    definition.value = wanted.value;
    found = true;
  }
  return found;
}

// Overrides a parameter that is set in `configs`: removes it from each row, and makes it an
// ordinary parameter that is crossed with the rows.
bool replace_column(KernelDecl& kernel, const Definition& wanted, std::vector<std::string>& known) {
  for (const Setting& setting : kernel.configs[0]) known.push_back(setting.name);
  std::vector<Settings> rows;
  for (Settings row : kernel.configs) {
    if (std::erase_if(row, [&](const Setting& setting) { return setting.name == wanted.name; }) ==
        0)
      return false;
    if (std::find(rows.begin(), rows.end(), row) == rows.end()) rows.push_back(std::move(row));
  }
  kernel.configs = std::move(rows);
  kernel.params.insert(kernel.params.begin(), wanted);
  return true;
}

}  // namespace

Value read_literal(const std::string& word, const Location& location) try {
  return Expression::parse(word, location).evaluate([](const std::string& name) -> Value {
    reject(name);
  });
} catch (const Error&) {
  return {word};
}

void apply_override(SweepSpec& spec, const std::string& assignment) {
  const Location location{"--set " + assignment};
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos) location.fail("expected NAME=V1,V2");
  const std::string path(trim(assignment.substr(0, equals)));
  const std::size_t dot = path.rfind('.');
  const std::string only_kernel = dot == std::string::npos ? "" : path.substr(0, dot);
  const Definition wanted{path.substr(dot + 1), location,
                          read_values(assignment.substr(equals + 1), location)};

  bool found = false;
  std::vector<std::string> known;
  std::vector<std::string> kernels;
  for (ProblemDecl& problem : spec.problems) {
    if (!only_kernel.empty() || !replace(problem.dimensions, wanted, known)) continue;
    found = true;
    if (problem.range && problem.range->dimension == wanted.name) problem.range.reset();
  }
  for (KernelDecl& kernel : spec.kernels) {
    kernels.push_back(kernel.name);
    if (!only_kernel.empty() && kernel.name != only_kernel) continue;
    if (replace(kernel.params, wanted, known) || replace_column(kernel, wanted, known))
      found = true;
  }
  if (found) return;
  if (!only_kernel.empty() &&
      std::find(kernels.begin(), kernels.end(), only_kernel) == kernels.end()) {
    location.fail(fmt::format("there is no kernel '{}'", only_kernel),
                  did_you_mean(only_kernel, kernels));
  }
  location.fail(fmt::format("there is no dimension or parameter '{}'", wanted.name),
                did_you_mean(wanted.name, known));
}

}  // namespace kjit::spec
