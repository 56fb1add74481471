#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/files.hpp"
#include "base/reject.hpp"
#include "spec/expr/settings_json.hpp"
#include "sweep/results/results_format.hpp"
#include "sweep/results/results_json.hpp"

namespace kjit::sweep {
namespace {

constexpr std::size_t max_results_bytes = std::size_t{4} << 30;

constexpr std::array<std::string_view, 3> role_names{"candidate", "baseline", "control"};
constexpr std::array<std::string_view, 4> backend_names{"replay", "cuda", "hip", "host"};
constexpr std::array<std::string_view, 5> compiler_names{"auto", "nvrtc", "nvcc", "hiprtc",
                                                         "hipcc"};
constexpr std::array<std::string_view, 3> strategy_names{"exhaustive", "random", "guided"};
constexpr std::array<std::string_view, 2> objective_names{"time", "energy"};
constexpr std::array<std::string_view, 3> cache_names{"rotate", "warm", "flush"};

template <class Enum, std::size_t Count>
Enum read_enum(const Json& name, const std::array<std::string_view, Count>& names) {
  const auto* found = std::find(names.begin(), names.end(), name.get<std::string>());
  if (found == names.end()) reject("unknown value " + name.dump());
  return static_cast<Enum>(found - names.begin());
}

// JSON has no infinity, and writes null for it.
double read_number(const Json& number) {
  return number.is_null() ? HUGE_VAL : number.get<double>();
}

std::optional<Estimate> read_estimate(const Json& object) {
  if (object.is_null()) return std::nullopt;
  return Estimate{object.at("value"), object.at("low"), read_number(object.at("high"))};
}

template <class T>
T read_members(const Json& object) {
  T value;
  members(value, [&](const char* name, auto& member) { member = object.value(name, member); });
  return value;
}

// Only the keys of the first format's minimum are required.
Result read_result(const Json& object) {
  Result result{
      .kernel = object.at("kernel"),
      .role = read_enum<Role>(object.value("role", Json("candidate")), role_names),
      .params = spec::settings_from_json(object.at("params")),
      .columns = spec::settings_from_json(object.value("columns", Json::object())),
      .status = read_enum<Status>(object.at("status"), status_names),
      .message = object.value("message", ""),
      .fingerprint = object.value("fingerprint", ""),
      .checked = object.value("checked", false),
      .max_error = read_number(object.value("max_error", Json(0))),
      .interval = read_estimate(object.value("interval_us", Json())),
      .ratio_to_best = read_estimate(object.value("ratio_to_best", Json())),
      .tied_with_best = object.value("tied_with_best", false),
      .resumed = object.value("resumed", false),
      .share_of_peak = object.value("share_of_peak", 0.0),
      .flags = object.value("flags", std::vector<std::string>()),
      .ordinal = object.value("place", std::size_t{0}),
      .compiler = read_enum<CompilerKind>(object.value("compiler", Json("auto")), compiler_names)};
  result.screened_us = object.value("screened_us", 0.0);
  if (const Json peak = object.value("arithmetic_peak", Json()); !peak.is_null())
    result.arithmetic_peak = {peak.at("name"), peak.at("tflop_per_s")};
  if (object.contains("launch")) {
    const Json& launch = object.at("launch");
    result.launch_digest = launch.at("digest");
    launch.at("steps").get_to(result.geometries);
    for (const auto& [name, formula] : launch.at("derived").items())
      result.derived.push_back({name, formula});
  }
  if (object.contains("constraints")) object.at("constraints").get_to(result.constraints.emplace());
  for (const Json& finding : object.value("findings", Json::array())) {
    result.findings.push_back({read_enum<Defect>(finding.at("defect"), defect_names),
                               finding.at("buffer"), finding.at("count"), finding.at("first_index"),
                               read_number(finding.at("max_error"))});
  }
  for (const Json& map : object.value("error_maps", Json::array()))
    result.error_maps.push_back({map.at("buffer"), map.at("shape"), map.at("rows")});
  if (object.contains("registers")) {
    result.resources.emplace(read_members<Resources>(object)).dynamic_shared_bytes =
        object.value("dynamic_shared_bytes", 0U);
  }
  if (!object.value("time_us", Json()).is_null()) {
    Timing& timing = result.timing.emplace(read_members<Timing>(object));
    timing.chained = object.value("chained", false);
    timing.samples_joules = object.value("samples_joules", std::vector<double>());
    result.joules = read_estimate(object.value("joules", Json()));
  }
  if (result.timing && !(result.timing->median_us > 0)) reject("a time is not above zero");
  return result;
}

Job read_job(const Json& object) {
  SweepOptions options{
      .overrides = object.at("set"),
      .arch = object.at("arch"),
      .compile_only = object.at("compile_only"),
      .budget = object.at("budget"),
      .sanitize = object.value("sanitize", false),
      .compiler = read_enum<CompilerKind>(object.value("compiler", Json("auto")), compiler_names)};
  if (object.contains("kernels")) object.at("kernels").get_to(options.kernels);
  options.start_from = object.value("start_from", std::vector<std::string>());
  options.objective =
      read_enum<Objective>(object.value("objective", Json("time")), objective_names);
  if (object.contains("seed")) options.seed = object.at("seed").get<std::uint64_t>();
  if (object.contains("timeout")) options.timeout_seconds = object.at("timeout").get<double>();
  if (object.contains("cache"))
    options.cache = read_enum<CacheMode>(object.at("cache"), cache_names);
  if (object.contains("strategy"))
    options.strategy = read_enum<Strategy>(object.at("strategy"), strategy_names);
  if (object.contains("backend"))
    options.backend = read_enum<Backend>(object.at("backend"), backend_names);
  return {object.at("file"), options};
}

std::size_t read_winner(const Json& winner, const std::vector<Result>& results) {
  const Settings params = spec::settings_from_json(winner.at("params"));
  const auto found = std::find_if(results.begin(), results.end(), [&](const Result& result) {
    return result.kernel == winner.at("kernel").get<std::string>() && result.timing &&
           std::is_permutation(params.begin(), params.end(), result.params.begin(),
                               result.params.end());
  });
  if (found == results.end()) reject("a winner is not among the timed results");
  return found - results.begin();
}

ProblemResult read_problem(const Json& object) {
  ProblemResult problem{
      .name = object.value("name", ""),
      .values = spec::settings_from_json(object.at("values")),
      .noise = read_estimate(object.value("noise", Json())),
      .conditions = read_members<Conditions>(object.value("conditions", Json::object())),
      .space_size = object.value("space_size", 0.0),
      .error = object.value("error", ""),
      .control_failure = object.value("control_failure", ""),
      .ordinal = object.value("place", std::size_t{0}),
      .shard_count = object.value("parts", std::size_t{1}),
      .unconfirmed = object.value("unconfirmed", false)};
  for (const Json& result : object.at("results")) problem.results.push_back(read_result(result));
  if (!object.value("best", Json()).is_null()) {
    problem.best = read_winner(object.at("best"), problem.results);
    problem.best_by_kernel[problem.results[*problem.best].kernel] = *problem.best;
  }
  for (const Json& winner : object.value("best_by_kernel", Json::object())) {
    const std::size_t index = read_winner(winner, problem.results);
    problem.best_by_kernel[problem.results[index].kernel] = index;
  }
  for (const Json& item : object.value("comparisons", Json::array())) {
    const std::optional<Estimate> ratio = read_estimate(item.at("ratio"));
    if (!ratio) reject("a comparison has no ratio");
    problem.comparisons.push_back({item.at("kernel"), item.at("against"), *ratio, item.at("tied")});
  }
  return problem;
}

SweepResult read_sweep(const Json& object) {
  if (object.at("format") != results_format)
    reject("its format is {}, and this release reads {}", object.at("format").dump(),
           results_format);
  SweepResult sweep{
      .name = object.value("name", "sweep"),
      .device = device_from_json(object.at("device")),
      .compiler = object.value("compiler", ""),
      .compile_only = object.value("compile_only", false),
      .seed = object.value("seed", std::uint64_t{0}),
      .cache = read_enum<CacheMode>(object.value("cache", Json("rotate")), cache_names),
      .strategy = read_enum<Strategy>(object.value("strategy", Json("exhaustive")), strategy_names),
      .replay = object.value("replay", false),
      .compiled = object.value("compiled", std::size_t{0}),
      .cache_hits = object.value("cache_hits", std::size_t{0}),
      .measured_gb_per_s = object.value("measured_gb_per_s", 0.0),
      .seconds = object.value("seconds", 0.0),
      .warnings = object.value("warnings", std::vector<std::string>()),
      .sanitized = object.value("sanitized", false),
      .compiler_notes = object.value("compiler_notes", std::vector<std::string>()),
      .check_only = object.value("check_only", false)};
  for (const Json& problem : object.at("problems")) {
    for (Result& result : sweep.problems.emplace_back(read_problem(problem)).results) {
      if (result.timing) result.timing->cpu_time = sweep.device.backend == Backend::host;
    }
  }
  for (const Json& range : object.value("ranges", Json::array()))
    sweep.ranges.push_back({range.at("dimension"), range.at("from"), range.at("to")});
  if (object.contains("job")) sweep.job = read_job(object.at("job"));
  if (object.contains("shard")) {
    const Json& shard = object.at("shard");
    sweep.origin = {
        parse_shard(fmt::format("{}/{}", shard.at("index").dump(), shard.at("count").dump())),
        read_job(shard.at("job")), shard.at("identity")};
    sweep.code_digests = shard.value("witnesses", CodeDigests());
    sweep.file_digests = shard.value("files", FileDigests());
  }
  return sweep;
}

template <class Read>
auto read_stored(const std::string& text, Read read) {
  try {
    return read(parse_json(text));
  } catch (const Json::exception& error) {
    reject(error.what());
  }
}

}  // namespace

Job job_from_json(const std::string& text) { return read_stored(text, read_job); }

Result result_from_json(const std::string& text) { return read_stored(text, read_result); }

ProblemResult problem_from_json(const std::string& text) { return read_stored(text, read_problem); }

SweepResult sweep_from_json(const std::string& text) { return read_stored(text, read_sweep); }

SweepResult read_results(const std::string& path) {
  const std::string text = read_file(path, max_results_bytes);
  try {
    return sweep_from_json(text);
  } catch (const Error& error) {
    reject("{} does not hold the results of `kjit sweep --json`: {}", path, error.what());
  }
}

}  // namespace kjit::sweep
