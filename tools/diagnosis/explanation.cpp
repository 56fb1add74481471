#include "tools/diagnosis/explanation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.hpp"
#include "spec/plan/occupancy.hpp"
#include "spec/plan/refusals.hpp"
#include "sweep/check/checker.hpp"
#include "sweep/compile/compile_stage.hpp"
#include "sweep/compile/loaded_sweep.hpp"
#include "sweep/compile/progress.hpp"
#include "sweep/results/statistics.hpp"
#include "sweep/results/verdict.hpp"
#include "sweep/run/device_choice.hpp"
#include "sweep/timing/evaluator.hpp"
#include "sweep/timing/peaks.hpp"
#include "tools/diagnosis/choice.hpp"
#include "tools/diagnosis/disassembly.hpp"
#include "tools/diagnosis/ncu.hpp"
#include "tools/report/ranking.hpp"

namespace kjit::diagnosis {
namespace {

using namespace sweep;

// One configuration's rows, each with its label.
using Facts = std::vector<NamedValue>;

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string bytes_or_blank(std::uint64_t bytes) { return bytes == 0 ? "" : describe_bytes(bytes); }

std::string sizes(const Dim3& size) {
  if (size.z > 1) return fmt::format("{} x {} x {}", size.x, size.y, size.z);
  return size.y > 1 ? fmt::format("{} x {}", size.x, size.y) : std::to_string(size.x);
}

class Explainer {
 public:
  Explainer(const Sweep& job, const ExplainOptions& options)
      : options_(options),
        device_(job.loaded().job.options.compile_only
                    ? std::nullopt
                    : std::optional(open_device(client_, job.loaded().job.options, options.run))),
        target_(device_ ? as_targeted(device_->info(), job.loaded().job.options)
                        : intended_device(client_, job.loaded().job.options, options.run.device)),
        kernels_(client_, target_) {
    for (const std::string& config : options.configs)
      choices_.push_back(choose(job, config, kernels_));
  }

  Explanation explain() {
    if (device_) measure(*device_);
    std::vector<std::string> headings{""};
    std::size_t steps = 0;
    for (const Choice& choice : choices_) {
      headings.push_back(choice.name);
      steps = std::max(steps, choice.configuration.launch.steps.size());
      if (!choice.result.message.empty())
        note(fmt::format("{}: {}", choice.name, choice.result.message));
    }
    report::Table table(headings);
    add_rows(table, [&](const Choice& choice) { return outcome(choice); });
    for (std::size_t step = 0; step < steps; ++step)
      add_rows(table, [&](const Choice& choice) { return describe_step(choice, step); });
    add_rows(table, [&](const Choice& choice) { return counters(choice); });

    const std::string heading =
        device_ ? "On " + target_.name
                : fmt::format("Compiled for {} {}", to_string(target_.backend), target_.arch);
    return {printable(fmt::format("{}\n\n{}{}{}{}", heading, table.text(),
                                  notes_.empty() ? "" : "\n", join(notes_, ""), listings_)),
            std::ranges::all_of(choices_, is_sound, &Choice::result)};
  }

 private:
  void note(const std::string& text) {
    if (const std::string line = fmt::format("{}\n", trim(text));
        std::ranges::count(notes_, line) == 0)
      notes_.push_back(line);
  }

  static void check(Checker& checker, Choice& choice) try {
    checker.first_check(choice.configuration, min_check_launches).record_in(choice.result);
    if (choice.result.status == Status::wrong)
      choice.result.message += "; kjit run shows the values";
  } catch (const Error& error) {
    if (ends_sweep(error)) throw;
    choice.result.status = status_for(error.code());
    choice.result.message = error.what();
  }

  // Those that pass their check are timed in the same rounds.
  void measure(Device& device) {
    const spec::SweepSpec& spec = *choices_[0].spec;
    Workspace workspace(device, kernels_, spec.timeout);
    Checker checker(client_, workspace);
    std::vector<Choice*> timed;
    for (Choice& choice : choices_) {
      if (choice.result.status == Status::compiled) check(checker, choice);
      if (choice.result.status == Status::ok) timed.push_back(&choice);
    }
    if (timed.empty()) return;
    std::vector<Launch> arms;
    arms.reserve(timed.size());
    for (const Choice* choice : timed) arms.push_back(workspace.launch(choice->configuration));
    const std::vector<Timing> timings = device.time(arms, {.cache = spec.cache, .seed = spec.seed});
    const double bandwidth = timings[0].gb_per_s > 0 ? device.measure_bandwidth() : 0;
    for (std::size_t i = 0; i < timed.size(); ++i) {
      Result& result = timed[i]->result;
      result.timing = timings[i];
      result.share_of_peak = bandwidth > 0 ? timings[i].gb_per_s / bandwidth : 0;
      result.arithmetic_peak =
          arithmetic_peak(target_, timed[i]->configuration, timings[i].tflop_per_s);
      if (i > 0)
        result.ratio_to_best =
            estimate_ratio(timings[i].samples_us, timings[0].samples_us, significance);
    }
  }

  // A row appears if any configuration has a value for it.
  void add_rows(report::Table& table, const std::function<Facts(const Choice&)>& facts_of) const {
    std::vector<std::vector<std::string>> rows;
    for (std::size_t column = 0; column < choices_.size(); ++column) {
      for (const NamedValue& fact : facts_of(choices_[column])) {
        auto row =
            std::ranges::find_if(rows, [&](const auto& cells) { return cells[0] == fact.name; });
        if (row == rows.end()) row = rows.emplace(row, choices_.size() + 1, "-");
        row->front() = fact.name;
        if (!fact.value.empty()) row->at(column + 1) = fact.value;
      }
    }
    std::erase_if(rows, [&](const auto& cells) {
      return std::ranges::count(cells, "-") == std::ssize(choices_);
    });
    if (!rows.empty()) table.add(std::vector<std::string>(choices_.size() + 1));
    for (std::vector<std::string>& row : rows) table.add(std::move(row));
  }

  Facts outcome(const Choice& choice) const {
    const Result& result = choice.result;
    const Timing timing = result.timing.value_or(Timing());
    const std::optional<Estimate>& ratio = result.ratio_to_best;
    return {
        {"problem", choice.problem},
        {"status",
         fmt::format("{}{}", to_string(result.status),
                     result.status == Status::ok && !result.checked ? ", unchecked" : "")},
        {target_.backend == Backend::host ? "CPU time, us" : "time, us", figure(timing.median_us)},
        {"against the first",
         ratio ? fmt::format("{:.3f} ({:.3f} to {:.3f})", ratio->value, ratio->low, ratio->high)
               : ""},
        {"GB/s", figure(timing.gb_per_s)},
        {"TFLOP/s", figure(timing.tflop_per_s)},
        {"of peak", report::share_of_nearest_peak(result)}};
  }

  void add_occupancy(const Choice& choice, const KernelInfo& kernel, const Geometry& geometry,
                     Facts& facts) {
    const std::optional<spec::Occupancy> occupancy = spec::occupancy_of(
        target_.arch, max_shared_bytes(kernels_.planning_for(*choice.spec)), kernel, geometry);
    if (!occupancy) {
      if (const std::optional<Timing>& timing = choice.result.timing;
          timing && timing->occupancy > 0)
        facts.push_back({"occupancy", percent(timing->occupancy)});
      return;
    }
    facts.insert(facts.end(), {{"occupancy", percent(occupancy->share_of_warps)},
                               {"blocks on a multiprocessor", std::to_string(occupancy->blocks)},
                               {"limited by", join(occupancy->limits, ", ")}});
    if (target_.multiprocessors == 0 || occupancy->blocks == 0) return;
    const double waves = static_cast<double>(geometry.grid.volume()) /
                         static_cast<double>(occupancy->blocks * target_.multiprocessors);
    facts.insert(facts.end(), {{"waves", fmt::format("{:.2f}", waves)},
                               {"idle in the last wave", percent(std::ceil(waves) - waves)}});
  }

  void add_instructions(const Choice& choice, const Code& code, Facts& facts) try {
    const Kernel kernel = kernels_.kernel(code);
    const std::string heading = fmt::format("\n// {}: {}\n", choice.name, code.entry);
    if (options_.with_ptx && code.backend != Backend::cuda) note("Only the cuda back end has PTX.");
    if (options_.with_ptx && code.backend == Backend::cuda) {
      const std::string ptx = embedded_ptx(kernels_.kernel(code.with_line_numbers()).binary(),
                                           kernel.info().lowered_name);
      if (ptx.empty()) note(fmt::format("{}: its binary holds no PTX", choice.name));
      if (!ptx.empty()) listings_ += fmt::format("{}{}\n", heading, ptx);
    }
    const std::string listing =
        disassemble(code.backend, kernel.binary(), kernel.info().lowered_name);
    std::ranges::move(instruction_mix(listing), std::back_inserter(facts));
    if (options_.with_machine_code) listings_ += fmt::format("{}{}\n", heading, listing);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable) throw;
    note(fmt::format("No instructions are shown: {}", error.what()));
  }

  Facts describe_step(const Choice& choice, std::size_t index) {
    const LaunchPlan& plan = choice.configuration.launch;
    if (index >= plan.steps.size()) return {};
    const Code& code = plan.code_of(plan.steps[index]);
    const KernelInfo& kernel = kernels_.outcome(code);
    if (code.compilation() == nullptr || kernel.error != ErrorCode::none) return {};
    const Geometry& geometry = plan.steps[index].geometry;
    const bool is_launcher = code.is<LauncherCode>();
    Facts facts{
        {fmt::format("step {}", index + 1), plan.steps.size() > 1 ? code.entry : ""},
        {"grid", is_launcher ? "" : sizes(geometry.grid)},
        {"block", is_launcher ? "" : sizes(geometry.block)},
        {"cluster", geometry.cluster.volume() > 1 ? sizes(geometry.cluster) : ""},
        {"pdl", geometry.pdl ? "yes" : ""},
        {"cooperative", geometry.cooperative ? "yes" : ""},
        {"carve-out", geometry.carve_out >= 0 ? fmt::format("{}%", geometry.carve_out) : ""},
        {"registers", kernel.registers > 0 ? std::to_string(kernel.registers) : ""},
        {"stack", bytes_or_blank(kernel.stack_bytes)},
        {"spills", bytes_or_blank(kernel.spill_bytes)},
        {"static shared", bytes_or_blank(kernel.shared_bytes)},
        {"dynamic shared", bytes_or_blank(geometry.shared_bytes)}};
    add_occupancy(choice, kernel, geometry, facts);
    if (is_launcher || code.backend == Backend::host) {
      note(
          is_launcher
              ? "A launcher's instructions are not shown."
              : "To see the instructions for a GPU, add --compile-only --arch sm_90a or the like.");
    } else {
      add_instructions(choice, code, facts);
    }
    return facts;
  }

  Facts counters(const Choice& choice) try {
    if (!choice.result.timing || target_.backend != Backend::cuda || options_.run_command.empty())
      return {};
    std::vector<std::string> command = options_.run_command;
    command.insert(command.end(), {"--config", options_.configs.at(&choice - choices_.data())});
    return profile(command, choice.configuration.setup.steps.size());
  } catch (const Error& error) {
    note(fmt::format("No stall reasons or memory rates are shown: {}", error.what()));
    return {};
  }

  const ExplainOptions& options_;
  Client client_;
  std::optional<Device> device_;
  DeviceInfo target_;
  CompiledKernels kernels_;
  std::vector<Choice> choices_;
  std::vector<std::string> notes_;
  std::string listings_;
};

}  // namespace

Explanation explain(const Sweep& job, const ExplainOptions& options) {
  return Explainer(job, options).explain();
}

}  // namespace kjit::diagnosis
