#include <algorithm>

#include "base/files.hpp"
#include "spec/expr/settings_json.hpp"
#include "sweep/results/json_stream.hpp"
#include "sweep/results/results_format.hpp"
#include "sweep/results/results_json.hpp"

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

Json write_row(const ProblemResult& problem, const Result& result) {
  Json row = write(result);
  if (problem.shard_count > 1) row["place"] = result.ordinal;
  return row;
}

// Without its results.
Json write(const ProblemResult& problem) {
  Json object{{"name", problem.name},
              {"values", to_json(problem.values)},
              {"best", problem.best ? write_winner(problem, *problem.best) : Json()},
              {"best_by_kernel", Json::object()},
              {"comparisons", Json::array()},
              {"noise", write(problem.noise)},
              {"space_size", std::max(problem.space_size, static_cast<double>(problem.tried()))},
              {"error", problem.error},
              {"control_failure", problem.control_failure}};
  for (const auto& [kernel, index] : problem.best_by_kernel)
    object["best_by_kernel"][kernel] = write_winner(problem, index);
  for (const auto& [kernel, against, ratio, tied] : problem.comparisons) {
    object["comparisons"].push_back(
        {{"kernel", kernel}, {"against", against}, {"ratio", write(ratio)}, {"tied", tied}});
  }
  write_members(problem.conditions, object["conditions"]);
  object["results"] = Json::array();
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
  for (const std::string& start : options.start_from)
    object["start_from"].push_back(
        start == stored_history ? start : resolve_path(current_directory(), start));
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

// Without its problems.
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
  if (const auto& origin = sweep.origin) {
    object["shard"] = {{"index", origin->shard.index}, {"count", origin->shard.count},
                       {"identity", origin->identity}, {"witnesses", sweep.code_digests},
                       {"files", sweep.file_digests},  {"job", write(origin->job)}};
  }
  if (sweep.device.backend == Backend::automatic) object["device"]["backend"] = "replay";
  return object;
}

enum class Form : bool { compact, full };

void stream_rows(const ProblemResult& problem, Form form, JsonStream& stream) {
  for (const Result& result : problem.results) {
    Json row = write_row(problem, result);
    if (form == Form::compact && result.timing && !result.is_finalist()) row["samples_us"].clear();
    stream.next_item();
    stream.value(row);
  }
}

void stream_sweep(const SweepResult& sweep, Form form, const ResultSpool& spool,
                  const WritePiece& write_piece) {
  JsonStream stream(write_piece, form == Form::full);
  const auto add_results = [&](const ProblemResult& problem) {
    if (!spool.has(problem.ordinal)) return stream_rows(problem, form, stream);
    spool.for_each(problem.ordinal, [&](std::string_view row) {
      stream.next_item();
      stream.text(row);
    });
  };
  stream.object(write(sweep), "problems", [&] {
    for (const ProblemResult& problem : sweep.problems) {
      Json object = write(problem);
      if (sweep.origin) object.update({{"place", problem.ordinal}, {"parts", problem.shard_count}});
      stream.next_item();
      stream.object(object, "results", [&] { add_results(problem); });
    }
  });
}

std::string joined(const Pieces& pieces) {
  std::string text;
  pieces([&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace

std::string_view to_string(Status status) {
  return status_names.at(static_cast<std::size_t>(status));
}

void spool_results(const ProblemResult& batch, ResultSpool& spool) {
  for (const Result& result : batch.results)
    spool.add(batch.ordinal, dump_json(write_row(batch, result), -1));
}

void write_json(const SweepResult& sweep, const WritePiece& write, const ResultSpool& spool) {
  stream_sweep(sweep, Form::full, spool, write);
  write("\n");
}

std::string to_json(const SweepResult& sweep) {
  return joined([&](const WritePiece& write_piece) { write_json(sweep, write_piece); });
}

std::string to_compact_json(const SweepResult& sweep) {
  return joined(
      [&](const WritePiece& write_piece) { stream_sweep(sweep, Form::compact, {}, write_piece); });
}

std::string to_json(const Result& result) { return dump_json(write(result), -1); }

std::string to_json(const ProblemResult& problem) {
  return joined([&](const WritePiece& write_piece) {
    JsonStream stream(write_piece, false);
    stream.object(write(problem), "results", [&] { stream_rows(problem, Form::full, stream); });
  });
}

std::string to_json(const Job& job) { return dump_json(write(job), 1); }

}  // namespace kjit::sweep
