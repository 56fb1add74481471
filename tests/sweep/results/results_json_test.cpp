#include "sweep/results/results_json.hpp"

#include <cmath>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

// Every member of the format, in the order in which release 0.2.0 writes them.
constexpr const char* every_member = R"({
 "format": 1, "name": "gemv",
 "device": {"backend": "cuda", "name": "H100", "index": 1, "arch": "sm_90a", "uuid": "u",
  "driver": "580", "memory_bytes": 80, "cache_bytes": 50, "multiprocessors": 132,
  "max_shared_bytes": 227, "peak_gb_per_s": 3352.5, "cpu_times": false},
 "compiler": "NVRTC", "compile_only": true, "seed": 18446744073709551615, "cache": "flush",
 "compiled": 2, "cache_hits": 3, "measured_gb_per_s": 3000.5, "seconds": 1.5, "void": true,
 "strategy": "guided", "replay": true, "warnings": ["w"],
 "problems": [{"name": "p", "values": {"N": 8, "T": "f16"},
  "best": {"kernel": "k", "params": {"B": 2, "A": true}, "time_us": 2.5,
   "interval_us": {"value": 2.5, "low": 2.0, "high": null}, "checked": true, "index": 1},
  "best_by_kernel": {"k": {"kernel": "k", "params": {"B": 2, "A": true}, "time_us": 2.5,
   "interval_us": {"value": 2.5, "low": 2.0, "high": null}, "checked": true, "index": 1}},
  "comparisons": [{"kernel": "j", "against": "k",
   "ratio": {"value": 1.5, "low": 1.25, "high": 1.75}, "tied": true}],
  "noise": {"value": 1.0, "low": 0.5, "high": 1.5}, "space_size": 90.0, "error": "e",
  "control_failure": "c",
  "conditions": {"min_clock_mhz": 1, "max_clock_mhz": 2, "memory_clock_mhz": 3,
   "retaken_rounds": 4, "throttled_rounds": 5, "other_processes": 6},
  "results": [
   {"kernel": "j", "params": {}, "status": "wrong", "time_us": null, "checked": false,
    "tied_with_best": false, "message": "m", "role": "control", "finalist": false,
    "interval_us": null, "ratio_to_best": null, "share_of_peak": 0.0, "flags": [],
    "max_error": null,
    "findings": [{"defect": "input_changed", "buffer": "y", "count": 2, "first_index": -4,
     "max_error": null}],
    "resumed": false, "fingerprint": "",
    "error_maps": [{"buffer": "y", "shape": [1, 2], "rows": ["09"]}], "place": 0},
   {"kernel": "k", "params": {"B": 2, "A": true}, "status": "ok", "time_us": 2.5, "checked": true,
    "tied_with_best": true, "message": "", "role": "candidate", "finalist": true,
    "interval_us": {"value": 2.5, "low": 2.0, "high": null},
    "ratio_to_best": {"value": 1.0, "low": 1.0, "high": 1.0}, "share_of_peak": 0.75,
    "flags": ["f"], "max_error": 0.125, "findings": [], "resumed": true, "fingerprint": "ab",
    "compiler": "hipcc",
    "launch": {"digest": "cd", "derived": {"Z": "N", "Y": "2"}, "steps": [["N", "1"]]},
    "arithmetic_peak": {"name": "f32", "tflop_per_s": 67.0}, "screened_us": 2.75,
    "columns": {"waves": 0.5}, "constraints": [], "registers": 32, "stack_bytes": 8,
    "spill_bytes": 4, "shared_bytes": 16, "dynamic_shared_bytes": 64, "spread": 0.25,
    "gb_per_s": 10.0, "tflop_per_s": 11.0, "blocks": 12, "occupancy": 0.5, "copies": 13,
    "cache_note": "n", "launches_per_sample": 14, "samples_us": [2.0, 3.0], "chained": true,
    "joules": {"value": 2.0, "low": 1.0, "high": 3.0}, "samples_joules": [2.0], "place": 7}],
  "unconfirmed": true, "place": 3, "parts": 2}],
 "compiler_notes": ["n"], "ranges": [{"dimension": "N", "from": 1, "to": 64}],
 "job": {"file": "/a.toml", "set": ["N=8"], "budget": "9s", "arch": "sm_90a",
  "compile_only": true, "start_from": ["history", "/b.json"], "sanitize": true,
  "objective": "energy", "kernels": ["k"], "compiler": "nvcc", "seed": 0, "timeout": 2.0,
  "cache": "rotate", "strategy": "exhaustive", "backend": "host"},
 "sanitized": true, "check_only": true,
 "shard": {"index": 1, "count": 2, "identity": "i", "witnesses": {"k": "d"}, "files": {"k.cu": "e"},
  "job": {"file": "/a.toml", "set": [], "budget": "", "arch": "", "compile_only": false}}})";

TEST(ResultsJson, EveryMemberIsWrittenBackAsItWasRead) {
  const sweep::SweepResult read = sweep::sweep_from_json(every_member);
  EXPECT_EQ(to_json(read), dump_json(parse_json(every_member), 1) + "\n");
  EXPECT_EQ(read.problems.at(0).best, 1U);
  EXPECT_EQ(read.problems.at(0).results.at(0).max_error, HUGE_VAL);
}

TEST(ResultsJson, AbsentMembersTakeTheirDefaults) {
  const sweep::SweepResult read = sweep::sweep_from_json(R"({
    "format": 1, "device": {"backend": "host"}, "problems": [{"values": {}, "results": [
      {"kernel": "k", "params": {}, "status": "ok", "time_us": 2}]}]})");
  EXPECT_EQ(read.name, "sweep");
  EXPECT_EQ(read.problems.at(0).shard_count, 1U);
  const sweep::Result& result = read.problems.at(0).results.at(0);
  EXPECT_TRUE(result.timing.value().cpu_time);
  EXPECT_FALSE(result.checked || result.resources || result.constraints);
}

TEST(ResultsJson, AJobsPathsAreWrittenAbsoluteAndTheJobIsUnchanged) {
  const sweep::Job job{"a.toml", {.start_from = {"history", "b.json"}}};
  const sweep::Job read = sweep::job_from_json(sweep::to_json(job));
  EXPECT_EQ(read.file, resolve_path(current_directory(), "a.toml"));
  EXPECT_THAT(read.options.start_from,
              ElementsAre("history", resolve_path(current_directory(), "b.json")));
  EXPECT_EQ(job.file, "a.toml");
}

TEST(ResultsJson, MistakesAreNamed) {
  const auto refusal = [](const char* right, const char* wrong) {
    const std::string text = replace_all(every_member, right, wrong);
    return std::string(error_of([&] { sweep::sweep_from_json(text); }).what());
  };
  EXPECT_THAT(refusal(R"("format": 1)", R"("format": 2)"), HasSubstr("its format is 2"));
  EXPECT_THAT(refusal(R"("wrong")", R"("odd")"), HasSubstr(R"(unknown value "odd")"));
  EXPECT_THAT(refusal(R"("status")", R"("state")"), HasSubstr("'status' not found"));
  EXPECT_THAT(refusal(R"("time_us": 2.5)", R"("time_us": 0)"), HasSubstr("not above zero"));
  EXPECT_THAT(
      refusal(R"("k", "params": {"B": 2, "A": true}, "status")", R"("k", "params": {}, "status")"),
      HasSubstr("a winner is not among the timed results"));
  EXPECT_THAT(refusal(R"(["w"])", "3"), HasSubstr("expected an array, not number"));
  EXPECT_THAT(refusal(R"("spread": 0.25)", R"("spread": null)"), HasSubstr("must be number"));
  EXPECT_THAT(refusal(R"("index": 1, "count": 2)", R"("index": 2, "count": 2)"),
              HasSubstr("shard"));
}

}  // namespace
}  // namespace kjit::test
