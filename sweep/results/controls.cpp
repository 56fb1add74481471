#include "sweep/results/controls.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace kjit::sweep {
namespace {

// Why a control did not do as it must; empty where it did.
std::string control_complaint(const spec::KernelDecl& control, const Result& result,
                              bool compile_only) {
  const Status wanted = compile_only                  ? Status::compiled
                        : control.must_differ.empty() ? Status::ok
                                                      : Status::wrong;
  if (result.status == Status::ok && wanted == Status::wrong)
    return "it matches the reference, so the check cannot tell them apart";
  if (result.status != wanted)
    return fmt::format("its status is {}: {}", to_string(result.status), result.message);
  if (wanted != Status::wrong) return "";
  const std::vector<Finding>& findings = result.findings;
  if (std::any_of(findings.begin(), findings.end(),
                  [](const Finding& finding) { return finding.defect != Defect::differs; })) {
    return "it does more than differ: " + result.message;
  }
  for (const spec::NameUse& output : control.must_differ) {
    if (std::none_of(findings.begin(), findings.end(),
                     [&](const Finding& finding) { return finding.buffer == output.name; })) {
      return fmt::format("it does not differ in {}", output.name);
    }
  }
  return "";
}

}  // namespace

std::string control_failure(const spec::SweepSpec& spec, const std::vector<Result>& results,
                            bool compile_only) {
  std::string failure;
  for (const spec::KernelDecl& control : spec.kernels) {
    if (control.role != Role::control) continue;
    std::string complaint = "it has no configuration";
    for (const Result& result : results) {
      if (result.kernel != control.name) continue;
      complaint = control_complaint(control, result, compile_only);
      if (!complaint.empty()) break;
    }
    if (!complaint.empty())
      failure = fmt::format("the control {} failed: {}", control.name, complaint);
  }
  return failure;
}

}  // namespace kjit::sweep
