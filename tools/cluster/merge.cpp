#include "tools/cluster/merge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/reject.hpp"
#include "base/text.hpp"
#include "sweep/compile/code_digests.hpp"
#include "sweep/results/verdict.hpp"

namespace kjit::cluster {
namespace {

using sweep::ProblemResult;
using sweep::Result;
using sweep::SweepResult;

void require_one_job(const std::vector<NamedResults>& shards) {
  const NamedResults& first = shards.at(0);
  for (const auto& [name, results] : shards) {
    if (!results.origin) reject(name + " is not a shard; make each with kjit sweep --shard I/N");
    const sweep::ShardOrigin& expected = first.results.origin.value();
    const std::string both = fmt::format("{} and {}", first.name, name);
    if (results.origin->identity != expected.identity)
      reject(both + " are of different jobs: their sweep files, sources or options differ");
    if (results.origin->shard.count != expected.shard.count) {
      reject("{} are of different splits, into {} and {} shards", both, expected.shard.count,
             results.origin->shard.count);
    }
    if (model_of(results.device) != model_of(first.results.device)) {
      reject("{} are from different device models: {} and {}", both, model_of(first.results.device),
             model_of(results.device));
    }
  }
}

void require_one_code(const std::vector<NamedResults>& shards) {
  const NamedResults* first = &shards.at(0);
  for (const NamedResults& shard : shards) {
    const SweepResult& expected = first->results;
    const std::string both = fmt::format("{} and {}", first->name, shard.name);
    if (expected.compiler.empty()) {  // as in a shard that had nothing to compile
      first = &shard;
    } else if (!shard.results.compiler.empty() && shard.results.compiler != expected.compiler) {
      reject("{} are from different compilers: {} and {}", both, expected.compiler,
             shard.results.compiler);
    }
    if (const auto kernel =
            sweep::differing_digest(expected.code_digests, shard.results.code_digests)) {
      reject("{} compiled different code for {}: a header differs, or one of them lacked it", both,
             *kernel);
    }
  }
}

void require_one_version_of_each_file(const std::vector<NamedResults>& shards) {
  std::map<std::string, const NamedResults*> first_readers;
  for (const NamedResults& shard : shards) {
    for (const auto& [path, digest] : shard.results.file_digests) {
      const NamedResults& first = *first_readers.try_emplace(path, &shard).first->second;
      if (first.results.file_digests.at(path) != digest)
        reject("{} and {} read different versions of {}", first.name, shard.name, path);
    }
  }
}

void require_each_once(const std::vector<NamedResults>& shards) {
  std::vector<std::vector<std::string>> names(shards[0].results.origin.value().shard.count);
  for (const auto& [name, results] : shards)
    names[results.origin.value().shard.index].push_back(name);
  std::vector<std::string> complaints;
  std::vector<std::size_t> missing;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (names[index].empty()) missing.push_back(index);
    if (names[index].size() > 1)
      complaints.push_back(
          fmt::format("shard {} is repeated, in {}", index, join(names[index], " and ")));
  }
  if (!missing.empty()) {
    complaints.push_back(
        fmt::format("{}{} of {}{} missing", missing.size() == 1 ? "shard " : "shards ",
                    join(missing, ", "), names.size(), missing.size() == 1 ? " is" : " are"));
  }
  if (!complaints.empty()) reject(join(complaints, "; "));
}

ProblemResult join_problem(std::vector<ProblemResult> shards) {
  if (shards[0].shard_count == 1) return std::move(shards[0]);
  ProblemResult whole{
      .name = shards[0].name, .values = shards[0].values, .ordinal = shards[0].ordinal};
  std::map<std::size_t, Result> by_ordinal;  // each shard has run the controls
  for (ProblemResult& shard : shards) {
    if (whole.error.empty()) whole.error = shard.error;
    const bool has_failed_control = whole.control_failure.empty() && !shard.control_failure.empty();
    if (has_failed_control) whole.control_failure = shard.control_failure;
    for (Result& result : shard.results) {
      result.tied_with_best = false;
      result.ratio_to_best.reset();
      if (has_failed_control) by_ordinal.erase(result.ordinal);
      by_ordinal.try_emplace(result.ordinal, std::move(result));
    }
  }
  for (auto& [ordinal, result] : by_ordinal) whole.results.push_back(std::move(result));

  require_sound_result(
      whole, std::ranges::count(whole.results, sweep::Role::candidate, &Result::role) > 0);
  whole.unconfirmed =
      whole.error.empty() && std::ranges::any_of(whole.results, &Result::is_finalist);
  return whole;
}

}  // namespace

std::string model_of(const DeviceInfo& device) {
  std::string target = fmt::format("{} {}", to_string(device.backend), device.arch);
  if (device.name.empty()) return target;
  return fmt::format("{} ({}, {} multiprocessors)", device.name, target, device.multiprocessors);
}

SweepResult merge(std::vector<NamedResults> shards) {
  require_one_job(shards);
  require_one_code(shards);
  require_one_version_of_each_file(shards);
  require_each_once(shards);
  std::ranges::sort(shards, {}, [](const NamedResults& shard) {
    return shard.results.origin.value().shard.index;
  });

  std::map<std::size_t, std::vector<ProblemResult>> by_problem;
  for (NamedResults& shard : shards) {
    for (ProblemResult& problem : std::exchange(shard.results.problems, {}))
      by_problem[problem.ordinal].push_back(std::move(problem));
  }
  SweepResult merged = shards[0].results;
  merged.origin.reset();
  for (std::size_t i = 1; i < shards.size(); ++i) {
    const SweepResult& shard = shards[i].results;
    merged.file_digests.insert(shard.file_digests.begin(), shard.file_digests.end());
    merged.compiled += shard.compiled;
    merged.cache_hits += shard.cache_hits;
    merged.seconds = std::max(merged.seconds, shard.seconds);
    for (const std::string& warning : shard.warnings) merged.warn_once(warning);
  }
  for (auto& [ordinal, of_problem] : by_problem) {
    if (ordinal != merged.problems.size() || of_problem.size() != of_problem[0].shard_count)
      reject("the shards do not hold the whole of problem {}", merged.problems.size());
    merged.problems.push_back(join_problem(std::move(of_problem)));
  }
  if (merged.problems.empty()) reject("the shards hold no problem");
  withdraw_void_verdicts(merged);
  return merged;
}

}  // namespace kjit::cluster
