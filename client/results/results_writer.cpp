#include <algorithm>

#include "base/files.hpp"
#include "client/expr/settings_json.hpp"
#include "client/results/results_format.hpp"
#include "client/results/results_json.hpp"

namespace kjit::sweep {
namespace {

Json write(const std::optional<Estimate>& estimate) {
  if (!estimate) return nullptr;
  return {{"value", estimate->value}, {"low", estimate->low}, {"high", estimate->high}};
}

template <class T>
void write_members(T value, Json& object) {
  members(value, [&](const char* name, const auto& member) { object[name] = member; });
}

Json write(const Result& result) {
  Json object{{"kernel", result.kernel},
              {"params", to_json(result.params)},
              {"status", to_string(result.status)},
              {"time_us", nullptr},
              {"checked", result.checked},
              {"tied_with_best", result.tied_with_best},
              {"message", result.message},
              {"role", to_string(result.role)},
              {"finalist", result.is_finalist()},
              {"interval_us", write(result.interval)},
              {"ratio_to_best", write(result.ratio_to_best)},
              {"share_of_peak", result.share_of_peak},
              {"flags", result.flags},
              {"max_error", result.max_error},
              {"findings", Json::array()},
              {"resumed", result.resumed},
              {"fingerprint", result.fingerprint}};
  if (result.compiler != CompilerKind::automatic) object["compiler"] = to_string(result.compiler);
  if (!result.launch_digest.empty()) {
    Json& launch = object["launch"] = {{"digest", result.launch_digest},
                                       {"derived", Json::object()},
                                       {"steps", result.geometries}};
    for (const auto& [name, formula] : result.derived) launch["derived"][name] = formula;
  }
  if (const auto& peak = result.arithmetic_peak)
    object["arithmetic_peak"] = {{"name", peak->name}, {"tflop_per_s", peak->tflop_per_s}};
  if (result.screened_us > 0) object["screened_us"] = result.screened_us;
  if (!result.columns.empty()) object["columns"] = to_json(result.columns);
  if (result.constraints) object["constraints"] = *result.constraints;
  for (const Finding& finding : result.findings) {
    object["findings"].push_back(
        {{"defect", defect_names.at(static_cast<std::size_t>(finding.defect))},
         {"buffer", finding.buffer},
         {"count", finding.count},
         {"first_index", finding.first_index},
         {"max_error", finding.max_error}});
  }
  for (const auto& [buffer, shape, rows] : result.error_maps)
    object["error_maps"].push_back({{"buffer", buffer}, {"shape", shape}, {"rows", rows}});
  if (result.resources) write_members(*result.resources, object);
  if (result.resources && result.resources->dynamic_shared_bytes > 0)
    object["dynamic_shared_bytes"] = result.resources->dynamic_shared_bytes;
  if (result.timing) write_members(*result.timing, object);
  if (result.timing && result.timing->chained) object["chained"] = true;
  if (result.timing && result.joules)
    object.update(
        {{"joules", write(result.joules)}, {"samples_joules", result.timing->samples_joules}});
  return object;
}

Json write_winner(const ProblemResult& problem, std::size_t index) {
  const Result& result = problem.results.at(index);
  return {{"kernel", result.kernel},
          {"params", to_json(result.params)},
          {"time_us", result.timing.value().median_us},
          {"interval_us", write(result.interval)},
          {"checked", result.checked},
          {"index", index}};
}

Json write(const ProblemResult& problem) {
  Json object{
      {"name", problem.name},
      {"values", to_json(problem.values)},
      {"best", problem.best ? write_winner(problem, *problem.best) : Json()},
      {"best_by_kernel", Json::object()},
      {"comparisons", Json::array()},
      {"noise", write(problem.noise)},
      {"space_size", std::max(problem.space_size, static_cast<double>(problem.results.size()))},
      {"error", problem.error},
      {"control_failure", problem.control_failure}};
  for (const auto& [kernel, index] : problem.best_by_kernel)
    object["best_by_kernel"][kernel] = write_winner(problem, index);
  for (const auto& [kernel, against, ratio, tied] : problem.comparisons) {
    object["comparisons"].push_back(
        {{"kernel", kernel}, {"against", against}, {"ratio", write(ratio)}, {"tied", tied}});
  }
  write_members(problem.conditions, object["conditions"]);
  Json& results = object["results"] = Json::array();
  for (const Result& result : problem.results) {
    results.push_back(write(result));
    if (problem.shard_count > 1) results.back()["place"] = result.ordinal;
  }
  if (problem.unconfirmed) object["unconfirmed"] = true;
  return object;
}

Json write(const Job& job) {
  const SweepOptions& options = job.options;
  Json object{{"file", resolve_path(current_directory(), job.file)},
              {"set", options.overrides},
              {"budget", options.budget},
              {"arch", options.arch},
              {"compile_only", options.compile_only}};
  if (options.sanitize) object["sanitize"] = true;
  if (options.objective != Objective::time) object["objective"] = to_string(options.objective);
  if (!options.kernels.empty()) object["kernels"] = options.kernels;
  if (options.compiler != CompilerKind::automatic) object["compiler"] = to_string(options.compiler);
  if (options.seed) object["seed"] = *options.seed;
  if (options.timeout_seconds) object["timeout"] = *options.timeout_seconds;
  if (options.cache) object["cache"] = to_string(*options.cache);
  if (options.strategy) object["strategy"] = to_string(*options.strategy);
  if (options.backend != Backend::automatic) object["backend"] = to_string(options.backend);
  return object;
}

Json write(const SweepResult& sweep) {
  Json object{{"format", results_format},
              {"name", sweep.name},
              {"device", to_json(sweep.device)},
              {"compiler", sweep.compiler},
              {"compile_only", sweep.compile_only},
              {"seed", sweep.seed},
              {"cache", to_string(sweep.cache)},
              {"compiled", sweep.compiled},
              {"cache_hits", sweep.cache_hits},
              {"measured_gb_per_s", sweep.measured_gb_per_s},
              {"seconds", sweep.seconds},
              {"void", sweep.is_void()},
              {"strategy", to_string(sweep.strategy)},
              {"replay", sweep.replay},
              {"warnings", sweep.warnings},
              {"problems", Json::array()}};
  if (!sweep.compiler_notes.empty()) object["compiler_notes"] = sweep.compiler_notes;
  for (const auto& [dimension, from, to] : sweep.ranges)
    object["ranges"].push_back({{"dimension", dimension}, {"from", from}, {"to", to}});
  if (sweep.job) object["job"] = write(*sweep.job);
  if (sweep.sanitized) object["sanitized"] = true;
  if (sweep.check_only) object["check_only"] = true;
  for (const ProblemResult& problem : sweep.problems) {
    Json& written = object["problems"].emplace_back(write(problem));
    if (sweep.origin) written.update({{"place", problem.ordinal}, {"parts", problem.shard_count}});
  }
  if (const auto& origin = sweep.origin) {
    object["shard"] = {{"index", origin->shard.index}, {"count", origin->shard.count},
                       {"identity", origin->identity}, {"witnesses", sweep.code_digests},
                       {"files", sweep.file_digests},  {"job", write(origin->job)}};
  }
  if (sweep.device.backend == Backend::automatic) object["device"]["backend"] = "replay";
  return object;
}

}  // namespace

std::string_view to_string(Status status) {
  return status_names.at(static_cast<std::size_t>(status));
}

Json to_json(const DeviceInfo& device) {
  return {{"backend", to_string(device.backend)},
          {"name", device.name},
          {"index", device.index},
          {"arch", device.arch},
          {"uuid", device.uuid},
          {"driver", device.driver},
          {"memory_bytes", device.memory_bytes},
          {"cache_bytes", device.cache_bytes},
          {"multiprocessors", device.multiprocessors},
          {"max_shared_bytes", device.max_shared_bytes},
          {"peak_gb_per_s", device.peak_gb_per_s},
          {"cpu_times", device.backend == Backend::host}};
}

std::string to_json(const SweepResult& sweep) { return dump_json(write(sweep), 1) + "\n"; }

std::string to_compact_json(SweepResult sweep) {
  for (ProblemResult& problem : sweep.problems) {
    for (Result& result : problem.results) {
      if (result.timing && !result.is_finalist()) result.timing->samples_us.clear();
    }
  }
  return dump_json(write(sweep), -1);
}

std::string to_json(const Result& result) { return dump_json(write(result), -1); }

std::string to_json(const ProblemResult& problem) { return dump_json(write(problem), -1); }

std::string to_json(const Job& job) { return dump_json(write(job), 1); }

}  // namespace kjit::sweep
