#include "client/sweep/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace kjit::sweep {
namespace {

// A plain read does not quite reach the peak, so where the true one is unknown a kernel may pass
// it.
constexpr double peak_allowance = 1.1;

double time_of(const Result& result) { return result.timing.value().median_us; }

// The candidates that can be ranked: all of them where they share a reference, or else the one
// group of two or more that do.
std::set<std::string> ranked_kernels(const Problem& problem) {
  std::map<std::string, std::set<std::string>> by_reference;
  std::set<const KernelDecl*> seen;
  for (const Configuration& configuration : problem.configurations) {
    const KernelDecl& kernel = *configuration.kernel;
    if (kernel.role != Role::candidate || !configuration.failure.empty() ||
        !seen.insert(&kernel).second)
      continue;
    // How the reference is launched may follow a kernel's parameters, and does not change its
    // results.
    Configuration unplaced = configuration;
    for (StepRecipe& step : unplaced.reference) step.geometry = {};
    by_reference[describe_reference(unplaced)].insert(kernel.name);
  }
  if (by_reference.size() > 1)
    std::erase_if(by_reference,
                  [](const auto& group) { return group.second.size() < 2 || group.first.empty(); });
  return by_reference.size() == 1 ? by_reference.begin()->second : std::set<std::string>();
}

// Why a control did not do as it must; empty where it did.
std::string control_complaint(const KernelDecl& control, const Result& result, bool compile_only) {
  const Status wanted = compile_only                  ? Status::compiled
                        : control.must_differ.empty() ? Status::ok
                                                      : Status::wrong;
  if (result.status == Status::ok && wanted == Status::wrong)
    return "it matches the reference, so the check cannot tell them apart";
  if (result.status != wanted)
    return concat("its status is ", to_string(result.status), ": ", result.message);
  if (wanted != Status::wrong) return "";
  const std::vector<Finding>& findings = result.findings;
  if (std::any_of(findings.begin(), findings.end(),
                  [](const Finding& finding) { return finding.defect != Defect::differs; })) {
    return "it does more than differ: " + result.message;
  }
  for (const NameUse& output : control.must_differ) {
    if (std::none_of(findings.begin(), findings.end(),
                     [&](const Finding& finding) { return finding.buffer == output.name; })) {
      return concat("it does not differ in ", output.name);
    }
  }
  return "";
}

}  // namespace

void pick_winners(const Problem& problem, const Finals& finals, ProblemResult& outcome) {
  const std::set<std::string> ranked = ranked_kernels(problem);
  for (const std::size_t index : fastest_first(finals)) {
    Result& result = outcome.results[index];
    const Timing& timing = result.timing.emplace(finals.at(index));
    result.interval =
        estimate_median(timing.samples_us, significance / static_cast<double>(finals.size()));
    outcome.conditions = timing.conditions;
    outcome.best_by_kernel.try_emplace(result.kernel, index);
    if (!outcome.best && ranked.contains(result.kernel)) outcome.best = index;
  }
}

std::optional<std::size_t> anchor_of(const ProblemResult& outcome) {
  if (outcome.best) return outcome.best;
  std::optional<std::size_t> anchor;
  const auto standing = [&](std::size_t i) {
    return std::pair(outcome.results[i].role, time_of(outcome.results[i]));
  };
  for (const auto& [kernel, index] : outcome.best_by_kernel) {
    if (!anchor || standing(index) < standing(*anchor)) anchor = index;
  }
  return anchor;
}

void compare_finalists(const Problem& problem, ProblemResult& outcome) {
  std::vector<Result>& results = outcome.results;
  const std::set<std::string> ranked = ranked_kernels(problem);
  const double alpha = pairwise_alpha(
      std::count_if(results.begin(), results.end(), std::mem_fn(&Result::is_finalist)));
  const double margin = margin_from(outcome.noise.value());
  const auto ratio = [&](const Result& a, const Result& b) {
    return estimate_ratio(a.timing.value().samples_us, b.timing.value().samples_us, alpha);
  };
  for (Result& result : results) {
    if (!result.is_finalist()) continue;
    const bool is_ranked = ranked.contains(result.kernel);
    // With no ranking, "best" is each kernel's own.
    result.ratio_to_best =
        ratio(result, results[outcome.best.value_or(outcome.best_by_kernel.at(result.kernel))]);
    result.tied_with_best =
        (is_ranked || !outcome.best) && !is_slower(*result.ratio_to_best, margin);
  }
  const Result& anchor = results[anchor_of(outcome).value()];
  for (const auto& [kernel, index] : outcome.best_by_kernel) {
    if (kernel == anchor.kernel) continue;
    const Estimate against = ratio(results[index], anchor);
    const bool differs =
        is_slower(against, margin) || is_slower(ratio(anchor, results[index]), margin);
    outcome.comparisons.push_back({kernel, anchor.kernel, against, !differs});
  }
}

void judge(const SweepSpec& spec, ProblemResult& outcome, bool compile_only) {
  const std::vector<Result>& results = outcome.results;
  for (const KernelDecl& control : spec.kernels) {
    if (control.role != Role::control) continue;
    std::string complaint = "it has no configuration";
    for (const Result& result : results) {
      if (result.kernel != control.name) continue;
      complaint = control_complaint(control, result, compile_only);
      if (!complaint.empty()) break;
    }
    if (!complaint.empty())
      outcome.control_failure = concat("the control ", control.name, " failed: ", complaint);
  }

  const bool has_candidates =
      std::any_of(spec.kernels.begin(), spec.kernels.end(),
                  [](const KernelDecl& kernel) { return kernel.role == Role::candidate; });
  const auto is_sound = [&](const Result& result) {
    return (result.role == Role::candidate || !has_candidates) &&
           (result.status == Status::ok || result.status == Status::compiled);
  };
  if (!outcome.error.empty() || std::any_of(results.begin(), results.end(), is_sound)) return;
  if (outcome.parts == 1) outcome.error = why_unsound(outcome);
}

std::string why_unsound(const ProblemResult& outcome) {
  return outcome.results.empty() ? "`where` leaves no configuration" : "no configuration is sound";
}

void flag_results(SweepResult& sweep) {
  const DeviceInfo& device = sweep.device;
  const double ceiling =
      device.peak_gb_per_s > 0 ? device.peak_gb_per_s : peak_allowance * sweep.measured_gb_per_s;
  for (ProblemResult& problem : sweep.problems) {
    for (Result& result : problem.results) {
      if (!result.timing) continue;
      const Timing& timing = *result.timing;
      if (sweep.measured_gb_per_s > 0)
        result.share_of_peak = timing.gb_per_s / sweep.measured_gb_per_s;
      if (timing.blocks > 0 && timing.blocks < device.multiprocessors) {
        result.flags.push_back(fmt::format("starved grid: {} blocks for {} multiprocessors",
                                           timing.blocks, device.multiprocessors));
      }
      if (ceiling > 0 && timing.gb_per_s > ceiling) {
        result.flags.push_back(fmt::format(
            "above the peak of {:.0f} GB/s: data stays cached, or `bytes` is too high", ceiling));
      }
    }
  }
}

}  // namespace kjit::sweep
