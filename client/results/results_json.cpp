#include "client/results/results_json.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/files.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "client/expr/settings_json.hpp"

namespace kjit::sweep {
namespace {

constexpr int results_format = 1;
constexpr std::size_t max_results_bytes = std::size_t{4} << 30;

constexpr std::array<std::string_view, 9> status_names{"ok",           "compiled", "compile_error",
                                                       "launch_error", "fault",    "timeout",
                                                       "wrong",        "pruned",   "skipped"};
constexpr std::array<std::string_view, 4> defect_names{"differs", "unwritten", "out_of_bounds",
                                                       "input_changed"};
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

Json write(const std::optional<Estimate>& estimate) {
  if (!estimate) return nullptr;
  return {{"value", estimate->value}, {"low", estimate->low}, {"high", estimate->high}};
}

std::optional<Estimate> read_estimate(const Json& object) {
  if (object.is_null()) return std::nullopt;
  return Estimate{object.at("value"), object.at("low"), read_number(object.at("high"))};
}

// Lists the members that are written and read under their own names.
template <class Visit>
void members(Conditions& c, Visit visit) {
  visit("min_clock_mhz", c.min_clock_mhz);
  visit("max_clock_mhz", c.max_clock_mhz);
  visit("memory_clock_mhz", c.memory_clock_mhz);
  visit("retaken_rounds", c.retaken_rounds);
  visit("throttled_rounds", c.throttled_rounds);
  visit("other_processes", c.other_processes);
}

template <class Visit>
void members(Resources& r, Visit visit) {
  visit("registers", r.registers);
  visit("stack_bytes", r.stack_bytes);
  visit("spill_bytes", r.spill_bytes);
  visit("shared_bytes", r.shared_bytes);
}

template <class Visit>
void members(Timing& t, Visit visit) {
  visit("time_us", t.median_us);
  visit("spread", t.spread);
  visit("gb_per_s", t.gb_per_s);
  visit("tflop_per_s", t.tflop_per_s);
  visit("blocks", t.blocks);
  visit("occupancy", t.occupancy);
  visit("copies", t.copies);
  visit("cache_note", t.cache_note);
  visit("launches_per_sample", t.launches_per_sample);
  visit("samples_us", t.samples_us);
}

template <class T>
void write_members(T value, Json& object) {
  members(value, [&](const char* name, const auto& member) { object[name] = member; });
}

template <class T>
T read_members(const Json& object) {
  T value;
  members(value, [&](const char* name, auto& member) { member = object.value(name, member); });
  return value;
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

// Only the keys of the first format's minimum are required.
Result read_result(const Json& object) {
  Result result{
      .kernel = object.at("kernel"),
      .role = read_enum<Role>(object.value("role", Json("candidate")), role_names),
      .params = settings_from_json(object.at("params")),
      .columns = settings_from_json(object.value("columns", Json::object())),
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

Job read_job(const Json& object) {
  SweepOptions options{
      .overrides = object.at("set"),
      .arch = object.at("arch"),
      .compile_only = object.at("compile_only"),
      .budget = object.at("budget"),
      .sanitize = object.value("sanitize", false),
      .compiler = read_enum<CompilerKind>(object.value("compiler", Json("auto")), compiler_names)};
  if (object.contains("kernels")) object.at("kernels").get_to(options.kernels);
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

std::size_t read_winner(const Json& winner, const std::vector<Result>& results) {
  const Settings params = settings_from_json(winner.at("params"));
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
      .values = settings_from_json(object.at("values")),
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

DeviceInfo read_device(const Json& object) {
  return {.backend = read_enum<Backend>(object.at("backend"), backend_names),
          .index = object.value("index", 0U),
          .name = object.value("name", ""),
          .arch = object.value("arch", ""),
          .uuid = object.value("uuid", ""),
          .driver = object.value("driver", ""),
          .memory_bytes = object.value("memory_bytes", std::uint64_t{0}),
          .cache_bytes = object.value("cache_bytes", std::uint64_t{0}),
          .multiprocessors = object.value("multiprocessors", 0U),
          .max_shared_bytes = object.value("max_shared_bytes", 0U),
          .peak_gb_per_s = object.value("peak_gb_per_s", 0.0)};
}

SweepResult read_sweep(const Json& object) {
  if (object.at("format") != results_format)
    reject(concat("its format is ", object.at("format").dump(), ", and this release reads ",
                  results_format));
  SweepResult sweep{
      .name = object.value("name", "sweep"),
      .device = read_device(object.at("device")),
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
    sweep.origin = {parse_shard(concat(shard.at("index").dump(), "/", shard.at("count").dump())),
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

std::string_view to_string(Status status) {
  return status_names.at(static_cast<std::size_t>(status));
}

DeviceInfo device_from_json(const Json& object) { return read_device(object); }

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

Job job_from_json(const std::string& text) { return read_stored(text, read_job); }

Result result_from_json(const std::string& text) { return read_stored(text, read_result); }

ProblemResult problem_from_json(const std::string& text) { return read_stored(text, read_problem); }

SweepResult sweep_from_json(const std::string& text) { return read_stored(text, read_sweep); }

SweepResult read_results(const std::string& path) {
  const std::string text = read_file(path, max_results_bytes);
  try {
    return sweep_from_json(text);
  } catch (const Error& error) {
    reject(concat(path, " does not hold the results of `kjit sweep --json`: ", error.what()));
  }
}

}  // namespace kjit::sweep
