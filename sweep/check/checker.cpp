#include "sweep/check/checker.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "spec/plan/keys.hpp"

namespace kjit::sweep {
namespace {

// Adds a line for each output that only the kernel or only its reference has.
void add_one_sided_outputs(const spec::Configuration& configuration, const CheckReport& report,
                           std::vector<std::string>& doubts) {
  constexpr const char* advice =
      R"(, so it was not compared; pass it to both, or give it role = "scratch" if it is not a result)";
  std::vector<std::string> unreached = report.unreached;
  for (const std::string& name : configuration.reference.buffers) {
    if (is_output(configuration.buffers.at(name).spec.role) &&
        !configuration.compared.contains(name))
      unreached.push_back(name);
  }
  if (const std::optional<spec::ReferenceDecl>& reference = configuration.kernel->reference) {
    for (const spec::Definition& file : reference->files) {
      if (!configuration.compared.contains(file.name)) unreached.push_back(file.name);
    }
  }
  for (const std::string& name : report.uncompared)
    doubts.push_back(fmt::format("{}: the reference lacks this output{}", name, advice));
  for (const std::string& name : unreached)
    doubts.push_back(fmt::format("{}: only the reference has this output{}", name, advice));
}

}  // namespace

void Check::record_in(Result& result) const {
  result.checked = report.compared > 0 && doubts.empty();
  result.max_error = report.max_error;
  result.status = report.ok() ? Status::ok : Status::wrong;
  result.message = report.ok() ? join(doubts, "; ") : report.message();
  if (zeroed) result.zeroed = zeroed;
}

Check Checker::check(const spec::Configuration& configuration, const CheckOptions& options) {
  const Reference expected = reference(configuration);
  Check found{.doubts = weaknesses(configuration)};
  found.report = workspace_.device().check(workspace_.launch(configuration), expected, options);
  if (found.report.compared > 0) add_one_sided_outputs(configuration, found.report, found.doubts);
  // A write that reached a guard may also have damaged other buffers.
  if (std::ranges::count(found.report.findings, Defect::out_of_bounds, &Finding::defect) > 0)
    workspace_.cache().clear();
  return found;
}

Check Checker::first_check(spec::Configuration& configuration, std::uint32_t launches) {
  const spec::BufferNames scratch = scratch_of(configuration);
  if (scratch.empty()) return check(configuration, {launches});
  Check found;
  auto [report, zeroed] =
      scratch_probe_.run(configuration.kernel->name, scratch,
                         [&](const spec::BufferNames& to_zero, const spec::BufferNames& poisoned) {
                           spec::zero_first(configuration.launch, to_zero);
                           found = check(configuration, {launches, poisoned});
                           return found.report;
                         });
  spec::zero_first(configuration.launch, zeroed);
  return {std::move(report), std::move(found.doubts), std::move(zeroed)};
}

Reference Checker::reference(const spec::Configuration& configuration) {
  if (configuration.compared.empty()) return {};
  const Buffers values = expected_values(configuration);
  const Buffers outputs = workspace_.buffers_for(configuration, configuration.launch);
  Reference reference;
  for (const auto& [name, output] : configuration.compared)
    reference.push_back(
        {outputs.at(name), values.at(name), criterion(configuration, name).tolerance});
  return reference;
}

std::vector<std::string> Checker::weaknesses(const spec::Configuration& configuration) {
  std::vector<std::string> lines;
  for (const auto& [name, output] : configuration.compared) {
    if (const std::string& weakness = criterion(configuration, name).weakness; !weakness.empty())
      lines.push_back(weakness);
  }
  if (configuration.kernel->role == Role::candidate && configuration.is_own_reference)
    lines.emplace_back(
        "the reference is this very launch; give it another kernel, or fixed parameters");
  return lines;
}

Recheck Checker::with_fresh_inputs(const spec::Configuration& configuration) {
  spec::Configuration fresh = configuration;
  if (source_for(configuration).can_be_asked_again()) {
    for (auto& [name, buffer] : fresh.buffers) {
      if (buffer.spec.fill.kind != FillKind::constant && !buffer.data)
        buffer.spec.seed = ~buffer.spec.seed;
    }
  }
  Recheck recheck{workspace_.launch(fresh), reference(fresh)};
  // The values of a small output may all be near zero by chance, and its errors would not be.
  for (Expected& expected : recheck.reference) {
    const double first_atol = criterion(configuration, expected.output.spec().name).tolerance.atol;
    expected.tolerance.atol = std::max(expected.tolerance.atol, first_atol);
  }
  return recheck;
}

std::vector<Mismatch> Checker::find_mismatches(const spec::Configuration& configuration,
                                               const std::vector<std::string>& outputs) {
  const Buffers shared = workspace_.buffers_for(configuration, configuration.launch);
  Buffers own;
  add_buffers(workspace_.device(), configuration, configuration.launch, own,
              [&](const std::string& name) {
                const spec::PlannedBuffer& planned = configuration.buffers.at(name);
                return planned.spec.role == BufferRole::in ? shared.at(name)
                                                           : workspace_.make_buffer(planned);
              });
  workspace_.device().launch(bind_plan(configuration.launch, own, workspace_.kernels()));
  std::vector<Mismatch> mismatches;
  for (const std::string& name : outputs) {
    if (!own.contains(name)) continue;  // only a table from a set-up leads to it
    mismatches.push_back(find_mismatch(name, configuration.buffers.at(name).sizes(),
                                       elements_of(own.at(name)),
                                       elements_of(expected_values(configuration).at(name)),
                                       criterion(configuration, name).tolerance));
  }
  return mismatches;
}

double Checker::oracle_us(const spec::Configuration& configuration) {
  const std::vector<Code>& code = configuration.reference.functions;
  return !code.empty() && code[0].backend == Backend::host ? on_host_.time_us(configuration) : 0;
}

ReferenceSource& Checker::source_for(const spec::Configuration& configuration) {
  const std::vector<Code>& code = configuration.reference.functions;
  if (code.empty()) return fixed_data_;
  if (code[0].backend == workspace_.device().info().backend) return on_device_;
  return on_host_;
}

std::string Checker::answer_key(const spec::Configuration& configuration) {
  return fmt::format("expected {}{}", workspace_.key_of(configuration, configuration.setup),
                     source_for(configuration).key_of(configuration));
}

Buffers Checker::expected_values(const spec::Configuration& configuration) {
  return workspace_.cache().get(answer_key(configuration),
                                [&] { return source_for(configuration).answer(configuration); });
}

const Criterion& Checker::criterion(const spec::Configuration& configuration,
                                    const std::string& output) {
  const std::optional<Tolerance>& stated = configuration.compared.at(output).tolerance;
  const std::string key =
      fmt::format("{}{} {}", answer_key(configuration), output, spec::key_of(stated));
  if (const auto known = criteria_.find(key); known != criteria_.end()) return known->second;
  const AnyBuffer expected = expected_values(configuration).at(output);
  const AnyBuffer start = workspace_.buffers_for(configuration, configuration.launch).at(output);
  const Criterion chosen =
      choose_criterion({start.spec(), elements_of(expected), elements_of(start)}, stated);
  return criteria_[key] = chosen;
}

std::string hint_for_fault(const spec::Configuration& configuration, CompiledKernels& kernels) {
  const auto may_need_cooperation = [&](const LaunchPlan::Step& step) {
    const Code& code = configuration.launch.code_of(step);
    return !step.geometry.cooperative && code.backend == Backend::cuda && code.is<KernelCode>() &&
           kernels.mentions_grid_sync(code);
  };
  return std::ranges::any_of(configuration.launch.steps, may_need_cooperation)
             ? "; if the kernel synchronises its grid, add `cooperative = true`"
             : "";
}

}  // namespace kjit::sweep
