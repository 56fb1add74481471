#include "sweep/probe/prober.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "op/coverage.hpp"
#include "spec/plan/buffers.hpp"
#include "sweep/compile/progress.hpp"
#include "sweep/probe/shape_probes.hpp"

namespace kjit::sweep {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Outcome = ProbeResult::Outcome;

constexpr std::uint32_t schedule_launches = 8;

std::string constant_inputs_doubt(const std::vector<std::string>& names, const std::string& cause) {
  return fmt::format(
      "{} {} constant, which hides wrong indexing, and {}; use other data, or state domain = "
      "\"fill\" if the kernel takes no other",
      join(names, " and "), names.size() == 1 ? "is" : "are", cause);
}

bool has_data_probes(const op::Evidence& evidence, const Settings& shape) {
  op::Evidence probed{.modes = evidence.modes, .unused = evidence.unused};
  for (const Settings& one : evidence.data_shapes) probed.shapes.push_back({one});
  return op::Coverage(probed).has_passed_like(shape);
}

}  // namespace

std::string Probe::name() const {
  switch (kind) {
    case Kind::data:
      return data.name;
    case Kind::guard_page:
      return "an unmapped page after each buffer";
    case Kind::schedule:
      return "delayed warps";
    default:
      return "compute-sanitizer";
  }
}

Prober::Prober(Client& client, Workspace& workspace, Checker& checker, const DeviceInfo& device,
               const Cancellation* cancellation)
    : client_(client),
      workspace_(workspace),
      checker_(checker),
      cancellation_(cancellation),
      sanitizer_(workspace.kernels(), device,
                 std::min<std::chrono::milliseconds>(workspace.timeout(), 2s)) {}

// They are kept, since working them out again after a fault would upload the sweep's data again.
const std::map<std::string, double>& Prober::scales_of(Subject& subject) {
  std::map<std::string, double>& atols = subject.default_atols();
  if (!atols.empty()) return atols;
  for (const auto& [name, values] : checker_.expected_values(subject.tuned()))
    atols[name] = checker_.criterion(subject.tuned(), name).default_atol;
  return atols;
}

// A small shape if the subject passes there, and otherwise its own.
std::optional<Prober::Base> Prober::find_base(Subject& subject, ProbeRunner& runner,
                                              op::Evidence& evidence) {
  const Settings small = subject.shrunk(subject.shape(), subject.budget());
  keep_starting_values(subject, runner, subject.at(small) ? small : subject.shape());
  std::optional<ProbeResult> at_small;
  if (std::optional<spec::Configuration> planned =
          small == subject.shape() ? std::nullopt : subject.at(small)) {
    at_small = check_shape(runner, *planned, evidence);
    if (at_small->passed()) {
      add_pass(evidence, small, *planned);
      return Base{small, std::move(*planned), *at_small};
    }
  }
  std::optional<spec::Configuration> own = subject.at(subject.shape());
  if (!own) return std::nullopt;
  const ProbeResult result = subject.inputs().replaced().empty() ? ProbeResult{Outcome::passed}
                                                                 : runner.run(*own, Judging::data);
  if (result.passed() && at_small && at_small->failed() && !subject.inputs().has_given_integers())
    evidence.add(op::CheckedShape{small, at_small->message});
  return Base{subject.shape(), std::move(*own), result};
}

std::optional<ProbeFailure> Prober::run_data_probe(Subject& subject, ProbeRunner& runner,
                                                   const Base& base, const DataProbe& probe) {
  stop_if_cancelled(cancellation_);
  const auto run_on = [&](const std::optional<spec::Configuration>& plain) {
    const std::optional<spec::Configuration> varied = plain ? probe.applied_to(*plain) : plain;
    return varied ? runner.run(*varied, probe.judging()) : ProbeResult();
  };
  ProbeFailure failure{
      {.data = probe}, base.shape, probe.inputs.empty() ? base.result : run_on(base.configuration)};
  // Integers that kjit made up for a smaller shape may be to blame.
  if (failure.result.failed() && subject.inputs().has_given_integers() &&
      base.shape != subject.shape())
    failure = {failure.probe, subject.shape(), run_on(subject.at(subject.shape()))};
  if (!failure.result.failed()) return std::nullopt;
  if (!has_related_inputs(subject, runner, base.configuration)) return failure;
  for (const std::string& name : subject.inputs().given()) subject.inputs().keep(name);
  return std::nullopt;
}

ProbeReport Prober::probe_data(Subject& subject, op::Evidence& evidence,
                               std::optional<Settings>& small) {
  const Clock::time_point deadline = Clock::now() + workspace_.timeout();
  ProbeRunner runner(client_, workspace_, workspace_.timeout(), scales_of(subject));
  std::optional<Base> base = find_base(subject, runner, evidence);
  if (base && base->result.outcome == Outcome::no_evidence) {
    if (const std::vector<std::string> constant = subject.inputs().constant(); !constant.empty())
      return {.doubt =
                  constant_inputs_doubt(constant, "with other values " + base->result.message)};
    for (const std::string& name : subject.inputs().replaced()) subject.inputs().keep(name);
    base = find_base(subject, runner, evidence);
  }
  if (!base) return {};
  std::vector<DataProbe> probes = data_probes(subject);
  probes.insert(probes.begin(), {"other values in " + join(subject.inputs().replaced(), " and ")});
  for (const DataProbe& probe : probes) {
    const std::vector<std::string> variable = subject.inputs().variable();
    if (!probe.inputs.empty() &&
        (Clock::now() > deadline || std::ranges::count(variable, probe.inputs[0]) == 0))
      continue;
    if (std::optional<ProbeFailure> failure = run_data_probe(subject, runner, *base, probe))
      return {std::move(failure)};
  }
  small = base->shape;
  evidence.probes.insert("data");
  return {};
}

// Each buffer gets another odd multiple of the alignment, so that no two are misaligned alike.
std::uint32_t Prober::find_alignment(const spec::Configuration& tuned) {
  constexpr std::uint32_t as_allocated = 256;
  for (const std::uint32_t least : {0, 16, 64}) {
    CheckOptions options;
    bool is_new = least == 0;
    for (const std::string& name : tuned.launch.buffers) {
      const std::uint32_t own =
          std::max(declaration_of(*tuned.kernel, name).align,
                   static_cast<std::uint32_t>(size_of(tuned.buffers.at(name).spec.type)));
      is_new |= own < least;
      const auto odd = static_cast<std::uint32_t>(2 * options.misaligned.size() + 1);
      options.misaligned.push_back({name, odd * std::max(own, least) % as_allocated});
    }
    if (is_new && !result_of([&] { return checker_.check(tuned, options).report; }).failed())
      return least;
  }
  return as_allocated;
}

std::optional<ProbeFailure> Prober::probe_guard_page(Subject& subject,
                                                     const op::Evidence& evidence) {
  const spec::Configuration& tuned = subject.tuned();
  const ProbeResult result = result_of([&] {
    return checker_.check(tuned, {.guard_page_alignment = needed_alignment(tuned, evidence)})
        .report;
  });
  if (!result.failed()) return std::nullopt;
  return ProbeFailure{{Probe::Kind::guard_page}, subject.shape(), result};
}

// It starts the compile. Nothing if none of the code can have jitter.
std::optional<spec::Configuration> Prober::with_jitter(const spec::Configuration& tuned) {
  spec::Configuration jittered = tuned;
  for (Code& code : jittered.launch.functions) code = code.with_jitter();
  if (std::ranges::none_of(jittered.launch.functions, &Code::has_jitter)) return std::nullopt;
  workspace_.kernels().announce(jittered);
  return jittered;
}

// `host` varies the order of threads and blocks from launch to launch, and needs no other code.
std::optional<ProbeFailure> Prober::probe_schedule(Subject& subject, op::Evidence& evidence) {
  const bool is_host = subject.planning().backend == Backend::host;
  const std::optional<spec::Configuration> delayed =
      is_host ? subject.tuned() : with_jitter(subject.tuned());
  if (!delayed) return std::nullopt;
  const ProbeResult result = result_of([&] {
    return checker_.check(*delayed, {is_host ? schedule_launches / 2 : schedule_launches}).report;
  });
  if (result.passed()) evidence.probes.insert("schedule");
  if (!result.failed() || result.timed_out) return std::nullopt;
  return ProbeFailure{{Probe::Kind::schedule}, subject.shape(), result};
}

// The tools are slow, so each subject gets a small shape on which it passes without them.
std::vector<std::optional<ProbeResult>> Prober::sanitize(const std::vector<Subject*>& subjects,
                                                         std::vector<Settings>& shapes) {
  constexpr double max_cost = 1 << 22;
  std::vector<std::optional<spec::Configuration>> planned;
  std::vector<const spec::Configuration*> runnable;
  planned.reserve(subjects.size());
  for (Subject* subject : subjects) {
    std::optional<spec::Configuration>& chosen = planned.emplace_back(subject->tuned());
    shapes.push_back(subject->shape());
    if (checker_.can_be_asked_again(subject->tuned())) {
      ProbeRunner runner(client_, workspace_, workspace_.timeout(), scales_of(*subject));
      const Settings small = subject->shrunk(subject->shape(), subject->budget() / 16);
      std::optional<spec::Configuration> at_small = subject->at(small);
      if (at_small && check_shape(runner, *at_small, {.alignment = 256}).passed()) {
        chosen = std::move(at_small);
        shapes.back() = small;
      }
    }
    if (subject->cost_of(*chosen) > max_cost) chosen.reset();
    if (chosen) runnable.push_back(&*chosen);
  }
  const std::vector<std::optional<std::string>> findings = sanitizer_.run(runnable);
  std::vector<std::optional<ProbeResult>> results;
  auto finding = findings.begin();
  for (const std::optional<spec::Configuration>& one : planned) {
    const std::optional<std::string> found = one ? *finding++ : std::nullopt;
    results.push_back(found ? std::optional(ProbeResult{
                                  found->empty() ? Outcome::passed : Outcome::failed, *found})
                            : std::nullopt);
  }
  return results;
}

ProbeReport Prober::run(Subject& subject, op::Evidence& evidence, bool shapes) {
  const spec::Configuration& tuned = subject.tuned();
  const bool can_vary = checker_.can_be_asked_again(tuned);
  std::vector<std::string> constant = subject.inputs().constant();
  std::erase_if(constant, [&](const std::string& name) {
    return tuned.buffers.at(name).spec.role != BufferRole::in;
  });
  if (!can_vary && !constant.empty())
    return {.doubt = constant_inputs_doubt(constant, "the reference is fixed data")};

  // These two start now, so that they are ready when their turn comes.
  const bool needs_sanitizer = has_sanitizer() && !evidence.probes.contains("sanitizer");
  if (needs_sanitizer) sanitizer_.start();
  const std::optional<spec::Configuration> jittered = with_jitter(tuned);
  if (jittered) workspace_.kernels().is_ready(*jittered);

  add_pass(evidence, subject.shape(), tuned);
  const bool probes_shapes = subject.planning().spec.probe_shapes;
  for (const auto& [name, value] : subject.shape()) {
    if (!probes_shapes) evidence.unbounded.insert(name);  // see require_evidence
    if (value.get_if<std::int64_t>() == nullptr || subject.is_size(name) ||
        evidence.probes.contains("shapes"))
      continue;
    (subject.is_used(name) ? evidence.modes : evidence.unused).insert(name);
  }
  if (evidence.probes.insert("alignment").second) evidence.alignment = find_alignment(tuned);
  if (std::optional<ProbeFailure> failure = probe_guard_page(subject, evidence)) return {failure};
  evidence.probes.insert("guard page");

  const Settings smallest = subject.shrunk(subject.shape(), subject.budget());
  std::optional<Settings> small;
  if (can_vary && !has_data_probes(evidence, smallest)) {
    if (subject.planning().spec.has_passed_data_probes) {
      evidence.probes.insert("data");
    } else if (ProbeReport report = probe_data(subject, evidence, small);
               report.failure || !report.doubt.empty()) {
      return report;
    }
    evidence.data_shapes.push_back(smallest);
  }
  const auto probe_shapes_once = [&] {
    if (!shapes || !probes_shapes || !small || !evidence.probes.insert("shapes").second) return;
    ProbeRunner runner(client_, workspace_,
                       std::min<std::chrono::milliseconds>(workspace_.timeout(), 2s),
                       scales_of(subject));
    probe_shapes(subject, runner, *small, Clock::now() + workspace_.timeout(), cancellation_,
                 evidence);
  };
  // Shapes often fault, which loses the buffers that the schedule's probe uses. So they go before
  // it only to fill the wait for its compile.
  if (jittered && !workspace_.kernels().is_ready(*jittered)) probe_shapes_once();
  if (std::optional<ProbeFailure> failure = probe_schedule(subject, evidence)) return {failure};
  probe_shapes_once();
  if (!needs_sanitizer) return {};
  std::vector<Settings> sanitized;
  const std::optional<ProbeResult> result = sanitize({&subject}, sanitized)[0];
  if (result && result->failed())
    return {ProbeFailure{{Probe::Kind::sanitizer}, sanitized[0], *result}};
  if (result) evidence.probes.insert("sanitizer");
  return {};
}

std::vector<std::optional<ProbeFailure>> Prober::run(const Probe& probe,
                                                     const std::vector<Subject*>& subjects) {
  std::vector<std::optional<ProbeFailure>> failures(subjects.size());
  if (probe.kind == Probe::Kind::sanitizer) {
    if (!has_sanitizer()) return failures;
    std::vector<Settings> shapes;
    const std::vector<std::optional<ProbeResult>> results = sanitize(subjects, shapes);
    for (std::size_t i = 0; i < subjects.size(); ++i) {
      if (results[i] && results[i]->failed()) failures[i] = {probe, shapes[i], *results[i]};
    }
    return failures;
  }
  if (probe.kind == Probe::Kind::schedule) {
    for (const Subject* subject : subjects) with_jitter(subject->tuned());
  }
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    stop_if_cancelled(cancellation_);
    Subject& subject = *subjects[i];
    op::Evidence unkept;
    if (probe.kind == Probe::Kind::schedule) {
      failures[i] = probe_schedule(subject, unkept);
    } else if (probe.kind == Probe::Kind::guard_page) {
      unkept.alignment = find_alignment(subject.tuned());
      failures[i] = probe_guard_page(subject, unkept);
    } else {
      unkept.alignment = 256;
      ProbeRunner runner(client_, workspace_, workspace_.timeout(), scales_of(subject));
      if (const std::optional<Base> base = find_base(subject, runner, unkept);
          base && (base->result.passed() || probe.data.inputs.empty()))
        failures[i] = run_data_probe(subject, runner, *base, probe.data);
    }
  }
  return failures;
}

}  // namespace kjit::sweep
