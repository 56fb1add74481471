#include "sweep/export/policy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "spec/plan/keys.hpp"
#include "sweep/export/untuned_loss.hpp"
#include "sweep/results/ties.hpp"
#include "sweep/results/verdict.hpp"

namespace kjit::sweep {
namespace {

// The timed configurations of one kernel on one shape.
struct ShapeResults {
  const ProblemResult* problem;
  const Result* winner;
  std::map<std::string, const Result*> timed{};  // by parameters
  std::set<std::string> tied{};
  const Result* chosen = nullptr;

  double loss(const std::string& params) const {
    return timed.at(params)->timing.value().median_us / winner->timing.value().median_us - 1;
  }
};

std::vector<ShapeResults> results_by_shape(const SweepResult& sweep, const std::string& kernel) {
  std::vector<ShapeResults> shapes;
  for (const ProblemResult& problem : sweep.problems) {
    const auto winner = problem.best_by_kernel.find(kernel);
    if (winner == problem.best_by_kernel.end()) continue;
    ShapeResults& shape =
        shapes.emplace_back(ShapeResults{&problem, &problem.results[winner->second]});
    for (const Result& result : problem.results) {
      if (result.kernel != kernel || !result.timing) continue;
      shape.timed[spec::key_of(result.params)] = &result;
      if (is_tied_in_kernel(problem, result)) shape.tied.insert(spec::key_of(result.params));
    }
  }
  return shapes;
}

// A greedy set cover: repeatedly picks the configuration that is tied with the winner on the most
// remaining shapes.
std::vector<std::string> cover(const std::vector<ShapeResults>& shapes) {
  std::vector<const ShapeResults*> left;
  left.reserve(shapes.size());
  for (const ShapeResults& shape : shapes) left.push_back(&shape);
  std::vector<std::string> chosen;
  while (!left.empty()) {
    std::map<std::string, std::pair<int, double>> merit;  // shapes served, then the least loss
    for (const ShapeResults* shape : left) {
      for (const std::string& params : shape->tied) {
        ++merit[params].first;
        merit[params].second -= shape->loss(params);
      }
    }
    chosen.push_back(std::max_element(merit.begin(), merit.end(), [](const auto& a, const auto& b) {
                       return a.second < b.second;
                     })->first);
    std::erase_if(left,
                  [&](const ShapeResults* shape) { return shape->tied.contains(chosen.back()); });
  }
  return chosen;
}

std::optional<Fixed> best_fixed(const std::vector<ShapeResults>& shapes) {
  std::optional<Fixed> best;
  for (const auto& [params, example] : shapes[0].timed) {
    Fixed fixed{example->params, 1, 0};
    for (const ShapeResults& shape : shapes) {
      const auto found = shape.timed.find(params);
      const double ratio = found == shape.timed.end() ? HUGE_VAL
                                                      : found->second->timing.value().median_us /
                                                            shape.chosen->timing.value().median_us;
      fixed.mean_ratio *= std::pow(ratio, 1.0 / static_cast<double>(shapes.size()));
      fixed.worst_ratio = std::max(fixed.worst_ratio, ratio);
    }
    if (fixed.mean_ratio < (best ? best->mean_ratio : HUGE_VAL)) best = fixed;
  }
  return best;
}

Policy make_policy(const std::string& kernel, std::vector<ShapeResults> shapes) {
  Policy policy{kernel};
  const std::vector<std::string> chosen = cover(shapes);
  std::set<std::string> winners;
  for (ShapeResults& shape : shapes) {
    std::optional<std::string> params;
    for (const std::string& other : chosen) {
      if (shape.tied.contains(other) && (!params || shape.loss(other) < shape.loss(*params)))
        params = other;
    }
    const Result& result = *(shape.chosen = shape.timed.at(params.value()));
    const std::size_t rule =
        std::find(policy.rules.begin(), policy.rules.end(), result.params) - policy.rules.begin();
    if (rule == policy.rules.size()) policy.rules.push_back(result.params);
    policy.shapes.push_back(
        {shape.problem->values, rule, result.constraints.value_or(std::vector<std::string>()),
         result.timing.value().median_us, result.derived, result.geometries, shape.problem->name});
    policy.worst_loss = std::max(policy.worst_loss, shape.loss(*params));
    policy.knows_constraints &= result.constraints.has_value();
    policy.checked &= result.checked;
    winners.insert(spec::key_of(shape.winner->params));
  }
  policy.winners = winners.size();
  policy.fixed = best_fixed(shapes);
  return policy;
}

void note_failures(const SweepResult& sweep, Policy& policy) {
  policy.failures.resize(policy.rules.size());
  for (const ProblemResult& problem : sweep.problems) {
    for (const Result& result : problem.results) {
      const auto rule = std::find(policy.rules.begin(), policy.rules.end(), result.params);
      if (result.kernel == policy.kernel && !is_sound(result) && rule != policy.rules.end())
        policy.failures[rule - policy.rules.begin()].push_back(problem.values);
    }
  }
}

std::string counted(std::size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

std::vector<Policy> make_policies(const SweepResult& sweep) {
  std::set<std::string> kernels;
  for (const ProblemResult& problem : sweep.problems) {
    for (const auto& [kernel, index] : problem.best_by_kernel) {
      if (problem.results[index].role == Role::candidate) kernels.insert(kernel);
    }
  }
  std::vector<Policy> policies;
  policies.reserve(kernels.size());
  for (const std::string& kernel : kernels) {
    Policy& policy = policies.emplace_back(make_policy(kernel, results_by_shape(sweep, kernel)));
    note_failures(sweep, policy);
    policy.untuned_loss = describe_untuned_loss(sweep, kernel);
  }
  return policies;
}

std::vector<std::string> summarise(const Policy& policy) {
  std::vector<std::string> lines{
      fmt::format("{} for {} with {}. The worst loss against a shape's own best is {:.2f}%.",
                  counted(policy.rules.size(), "rule"), counted(policy.shapes.size(), "shape"),
                  counted(policy.winners, "distinct winner"), 100 * policy.worst_loss)};
  lines.push_back(policy.untuned_loss);
  if (!policy.fixed) {
    lines.emplace_back("No single configuration runs on every shape.");
  } else if (policy.rules.size() > 1) {
    lines.push_back(
        fmt::format("The best single configuration is {}.", describe(policy.fixed->params)));
    lines.push_back(fmt::format(
        "It takes {:.3f} times as long in the geometric mean, and {:.3f} times at worst.",
        policy.fixed->mean_ratio, policy.fixed->worst_ratio));
  }
  if (!policy.knows_constraints)
    lines.emplace_back(
        "These results record no constraints, so a rule may not suit a shape that was not tuned.");
  if (!policy.checked)
    lines.emplace_back("UNCHECKED: the sweep held no results against a reference.");
  return lines;
}

}  // namespace kjit::sweep
