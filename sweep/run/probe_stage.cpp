#include "sweep/run/probe_stage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "protocol/emulation.hpp"
#include "spec/plan/keys.hpp"
#include "sweep/results/winners.hpp"
#include "sweep/store/check_digest.hpp"

namespace kjit::sweep {
namespace {

// Raise it when the probes change enough that older evidence should be gathered again.
constexpr int probes_version = 1;

}  // namespace

bool ProbeStage::is_probed(std::size_t index) const {
  const Result& result = state_.outcome.results[index];
  return sweep_.spec.has_probes && result.role == Role::candidate && result.status == Status::ok &&
         result.checked;
}

Subject ProbeStage::subject_for(std::size_t index) {
  return {planning_, context_.workspace.kernels(), state_.problem.values,
          state_.problem.configurations[index]};
}

Indices ProbeStage::sound_siblings(std::size_t index) const {
  Indices siblings;
  for (std::size_t i = 0; i < state_.outcome.results.size(); ++i) {
    if (is_probed(i) && state_.outcome.results[i].kernel == state_.outcome.results[index].kernel)
      siblings.push_back(i);
  }
  return siblings;
}

// A kernel that adds into a buffer is right only if that starts from zeros, which is no easier
// data.
std::string ProbeStage::wrong_key(const spec::Configuration& configuration) {
  std::string text = compiled_digest(configuration, configuration.setup) +
                     compiled_digest(configuration, configuration.launch) +
                     standard_digest(configuration, context_.workspace.kernels().files());
  for (const auto& [name, buffer] : configuration.buffers) {
    const Fill& fill = buffer.spec.fill;
    if (buffer.spec.role == BufferRole::inout &&
        (buffer.data ? buffer.data->sample().find_first_not_of('\0') == std::string::npos
                     : fill.kind == FillKind::constant && fill.first == 0))
      text += name;
  }
  return spec::digest(text);
}

// It is the same for the problems that differ only in numbers.
std::string ProbeStage::evidence_key(std::size_t index, const op::ReferenceCase& reference_case) {
  const spec::Configuration& configuration = state_.problem.configurations[index];
  FileVersions& files = context_.workspace.kernels().files();
  std::string text =
      fmt::format("{} {} {} {} {} {}", probes_version, sweep_.text, configuration.kernel->name,
                  spec::key_of(configuration.params), reference_case.answer,
                  join(state_.outcome.results[index].zeroed.value_or(spec::BufferNames()), ","));
  for (const std::string& included : sweep_.spec.included) text += read_file(included);
  for (const LaunchPlan* plan : configuration.plans()) {
    for (const Code& code : plan->functions) {
      const auto* call = code.get_if<LibraryCall>();
      text += spec::key_of(code);  // which decides the shapes that it can be probed on
      text += call == nullptr                      ? code.compilation()->machine_code
              : is_built_in_library(call->library) ? code.entry
                                                   : digest_of_file(call->library);
    }
  }
  for (const auto& [name, value] : state_.problem.values) {
    if (!value.is_number()) text += value.text();
  }
  for (const auto& [name, buffer] : configuration.buffers)
    text += files.digest_of_tensor(buffer.file);
  for (const auto& [name, output] : configuration.compared)
    text += files.digest_of_tensor(output.file);
  return spec::digest(text);
}

// A case from another shape will do, and lets this one share that evidence.
op::ReferenceCase ProbeStage::case_for(Subject& subject, std::size_t index) {
  const spec::Configuration& tuned = subject.tuned();
  if (!tuned.kernel->functions.reference) return {};
  for (const auto& [key, evidence] : context_.journal.all_evidence()) {
    const op::ReferenceCase& stored = evidence.reference_case;
    if (key == evidence_key(index, stored) &&
        context_.reference_cases.holds(stored, planning_, *tuned.kernel, tuned.params))
      return stored;
  }
  return context_.reference_cases.make(subject);
}

std::string ProbeStage::command_for(std::size_t index) const {
  const spec::Configuration& configuration = state_.problem.configurations[index];
  if (std::ranges::any_of(configuration.kernel->buffers, &spec::BufferDecl::is_for_functions))
    return "tune again on the same tensors";
  const SweepOptions& options = sweep_.job.options;
  std::vector<std::string> words{"kjit",          "sweep",
                                 sweep_.job.file, "--check-only",
                                 "--backend",     std::string(to_string(planning_.backend))};
  if (const std::string gpu = environment_variable(protocol::emulated_gpu_variable); !gpu.empty())
    words.insert(words.begin(), {"kjit", "emulate", gpu, "--"});
  const auto add = [&](const char* option, const std::string& value) {
    words.insert(words.end(), {option, value});
  };
  if (options.compiler != CompilerKind::automatic)
    add("--compiler", std::string(to_string(options.compiler)));
  if (options.seed) add("--seed", std::to_string(*options.seed));
  if (sweep_.spec.kernels.size() > 1) add("--kernel", configuration.kernel->name);
  for (const Setting& setting : state_.problem.values_with(configuration.params))
    add("--set", spec::key_of(Settings{setting}));
  return "run " + join(words, " ", shell_word);
}

void ProbeStage::mark_wrong(std::size_t index, const ProbeFailure& failure) {
  const auto& [probe, shape, result] = failure;
  std::string message =
      fmt::format("with {}{}: {}", probe.name(),
                  shape == state_.problem.values ? "" : ", at " + describe(shape), result.message);
  if (probe.kind == Probe::Kind::data)
    message += "; if the kernel need not take such data, give the input a `domain`";
  if (probe.kind == Probe::Kind::data && probe.data.kind == VariationKind::ties)
    message += ", and if any order of ties is right, use a `check`";
  evaluator_.mark_wrong(index,
                        fmt::format("{}. To repeat this probe, {}", message, command_for(index)),
                        result.findings);
}

bool ProbeStage::run_on_all(const Probe& probe, const Indices& indices) {
  // Each subject holds the data of its files, so only a few exist at once.
  constexpr std::size_t batch_size = 32;
  bool all_pass = true;
  for (std::size_t first = 0; first < indices.size(); first += batch_size) {
    std::deque<Subject> subjects;
    std::vector<Subject*> batch;
    for (std::size_t i = first; i < std::min(indices.size(), first + batch_size); ++i)
      batch.push_back(&subjects.emplace_back(planning_, context_.workspace.kernels(),
                                             state_.problem.values,
                                             state_.problem.configurations[indices[i]]));
    std::size_t place = first;
    for (const std::optional<ProbeFailure>& failure : context_.prober.run(probe, batch)) {
      if (failure) mark_wrong(indices[place], *failure);
      all_pass &= !failure;
      ++place;
    }
  }
  return all_pass;
}

bool ProbeStage::act_on(const ProbeReport& report, std::size_t index) {
  if (report.failure) {
    mark_wrong(index, *report.failure);
    run_on_all(report.failure->probe, sound_siblings(index));
  } else if (!report.doubt.empty()) {
    for (const std::size_t sibling : sound_siblings(index)) {
      state_.outcome.results[sibling].checked = false;
      state_.outcome.results[sibling].message = report.doubt;
    }
  }
  return !report.failure;
}

bool ProbeStage::recall_failure(std::size_t index) {
  const spec::Configuration& configuration = state_.problem.configurations[index];
  if (configuration.kernel->role != Role::candidate || !configuration.is_judged() ||
      !context_.journal.has_wrong_records())
    return true;
  const WrongRecord* record = context_.journal.find_wrong(wrong_key(configuration));
  if (record == nullptr ||
      !context_.reference_cases.holds(record->reference_case, planning_, *configuration.kernel,
                                      configuration.params))
    return true;
  recalled_.insert(index);
  evaluator_.mark_wrong(
      index,
      "an earlier sweep found it wrong, which stands until its code, its reference, a "
      "tolerance or a `domain` changes: " +
          record->message,
      {});
  return false;
}

void ProbeStage::remember_failures() {
  op::ReferenceCase& reference_case = state_.outcome.reference_case;
  for (std::size_t i = 0; i < state_.outcome.results.size(); ++i) {
    const Result& result = state_.outcome.results[i];
    const spec::Configuration& configuration = state_.problem.configurations[i];
    if (result.role != Role::candidate ||
        (result.status != Status::ok && !is_failure(result.status)))
      continue;
    if (reference_case.inputs.empty() && configuration.kernel->functions.reference) {
      Subject subject = subject_for(i);
      reference_case = context_.reference_cases.make(subject);
    }
    const bool calls_library = std::ranges::any_of(
        configuration.launch.functions, [](const Code& code) { return code.is<LibraryCall>(); });
    if (result.status == Status::wrong && !result.resumed && configuration.is_judged() &&
        !calls_library && !recalled_.contains(i))
      context_.journal.add_wrong(state_.problem, result,
                                 {wrong_key(configuration), result.message, reference_case});
  }
  context_.journal.flush();
}

bool ProbeStage::probe_siblings_of_races(const Indices& sound) {
  bool all_pass = true;
  for (const std::size_t index : sound) {
    const std::string& kernel = state_.outcome.results[index].kernel;
    if (!evaluator_.has_seen_race(kernel) || !probed_for_races_.insert(kernel).second) continue;
    for (const Probe::Kind kind : {Probe::Kind::schedule, Probe::Kind::sanitizer})
      all_pass &= run_on_all({kind}, sound_siblings(index));
  }
  return all_pass;
}

bool ProbeStage::probe_winners(const Indices& finalists) {
  std::set<std::string> kernels;
  for (const std::size_t index : finalists) {
    Result& result = state_.outcome.results[index];
    if (!is_probed(index) || !kernels.insert(result.kernel).second || result.evidence) continue;
    Subject subject = subject_for(index);
    const op::ReferenceCase reference_case = case_for(subject, index);
    op::Evidence& known = context_.journal.evidence(evidence_key(index, reference_case));
    op::Evidence evidence = known;
    evidence.machine_code = machine_code_digest(subject.tuned());
    if (evidence.reference_case.inputs.empty()) evidence.reference_case = reference_case;
    const ProbeReport report = context_.prober.run(subject, evidence);
    if (!act_on(report, index)) return false;
    if (report.doubt.empty()) result.evidence = known = evidence;
  }
  return true;
}

void ProbeStage::probe_all(const Indices& sound) {
  for (const std::size_t index : sound) {
    if (!is_probed(index)) continue;
    Subject subject = subject_for(index);
    op::Evidence evidence;
    act_on(context_.prober.run(subject, evidence, false), index);
  }
}

}  // namespace kjit::sweep
