#include "client/cluster/shards.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "client/sweep/witnesses.hpp"

namespace kjit::cluster {
namespace {

using sweep::ProblemResult;
using sweep::Result;
using sweep::SweepResult;

// A problem's configurations that are timed again, by their places.
using Fields = std::map<std::size_t, std::set<std::size_t>>;

std::size_t index_of(const ProblemResult& problem, std::size_t place) {
  return std::ranges::lower_bound(problem.results, place, {}, &Result::place) -
         problem.results.begin();
}

// As in any race, none is left out whose earlier time beats its kernel's winner. Nor is any where
// all of its kernel's finalists have failed here.
bool widen(const ProblemResult& whole, const ProblemResult& final, std::set<std::size_t>& field) {
  const std::size_t before = field.size();
  for (const Result& result : whole.results) {
    const auto winner = final.best_by_kernel.find(result.kernel);
    if (result.timing &&
        (winner == final.best_by_kernel.end() ||
         result.timing->median_us < final.results[winner->second].timing.value().median_us))
      field.insert(result.place);
  }
  return field.size() > before;
}

// Its finalists, and one of each kernel that has none: which kernels can be ranked depends on all.
std::set<std::size_t> field_of(const ProblemResult& problem) {
  std::set<std::size_t> field;
  std::set<std::string> present;
  const auto enter = [&](const Result& result) {
    field.insert(result.place);
    present.insert(result.kernel);
  };
  for (const Result& result : problem.results) {
    if (result.is_finalist()) enter(result);
  }
  for (const Result& result : problem.results) {
    if (result.status != sweep::Status::skipped && !present.contains(result.kernel)) enter(result);
  }
  return field;
}

[[noreturn]] void reject_other_code(const std::string& what) {
  sweep::reject(what +
                " is not compiled here as it was in its shard; a header or the compiler differs");
}

void require_same_code(const ProblemResult& whole, const ProblemResult& final) {
  for (const Result& result : final.results) {
    const std::size_t index = index_of(whole, result.place);
    if (index < whole.results.size() && whole.results[index].fingerprint == result.fingerprint)
      continue;
    reject_other_code(concat(result.kernel, " ", describe(result.params)));
  }
}

void take_verdict(ProblemResult& whole, ProblemResult final) {
  const auto in_whole = [&](std::size_t index) {
    return index_of(whole, final.results[index].place);
  };
  if (final.best) final.best = in_whole(*final.best);
  for (auto& [kernel, index] : final.best_by_kernel) index = in_whole(index);
  for (Result& result : final.results)
    whole.results[index_of(whole, result.place)] = std::move(result);
  final.results = std::move(whole.results);
  whole = std::move(final);
}

void time_together(SweepResult& merged, Fields fields, const sweep::ShardOrigin& origin,
                   std::uint32_t index, sweep::Observer& observer) {
  const sweep::SweepSpec spec = load_job(origin.job);
  if (identity_of(origin.job, spec) != origin.identity)
    sweep::reject(origin.job.file + ", or a source of it, has changed since the shards ran");
  sweep::SweepOptions options = options_for(origin.job);
  options.division = [&](std::size_t /*problems*/) {
    std::vector<sweep::Share> shares;
    for (const auto& [problem, field] : fields)
      shares.push_back({.problem = problem, .only = field});
    return shares;
  };
  Client client;
  Device device = client.open_device(merged.device.backend, index);
  DeviceInfo here = device.info();
  if (!options.arch.empty()) here.arch = options.arch;
  if (model_of(here) != model_of(merged.device))
    sweep::reject(concat("the device here is ", model_of(here), ", not ", model_of(merged.device)));

  while (!fields.empty()) {
    SweepResult finals = run_sweep(client, device, spec, options, observer);
    if (const auto kernel = sweep::differing_kernel(merged.witnesses, finals.witnesses))
      reject_other_code(*kernel);
    merged.compiled += finals.compiled;
    merged.seconds += finals.seconds;
    const bool is_void = finals.is_void();
    for (ProblemResult& final : finals.problems) {
      ProblemResult& whole = merged.problems[final.place];
      require_same_code(whole, final);
      if (!is_void && widen(whole, final, fields.at(final.place))) continue;
      fields.erase(final.place);
      take_verdict(whole, std::move(final));
    }
    for (const std::string& warning : finals.warnings) {
      if (std::ranges::count(merged.warnings, warning) == 0) merged.warnings.push_back(warning);
    }
  }
  if (!merged.is_void()) return;
  for (ProblemResult& problem : merged.problems) problem.withdraw_verdict();
}

}  // namespace

sweep::SweepOptions options_for(const sweep::Job& job, std::uint32_t device, bool resume) {
  return {job.backend, job.arch, device, job.compile_only, resume};
}

SweepResult run_shard(Client& client, const sweep::Job& job, const sweep::SweepSpec& spec,
                      sweep::Shard shard, sweep::SweepOptions options, sweep::Observer& observer) {
  const std::string identity = identity_of(job, spec);
  // A search learns from each result before it picks the next.
  const bool may_split = !spec.search.budget().is_limited();
  options.division = [&](std::size_t problems) { return shares_of(shard, problems, may_split); };
  SweepResult results = run_sweep(client, spec, options, observer);
  results.origin = {shard, job, identity};
  if (results.problems.empty())
    results.warnings.emplace_back(
        "a search is split only by problem, so some shards had nothing to do");
  return results;
}

void confirm(SweepResult& merged, const sweep::ShardOrigin& origin, std::uint32_t device,
             sweep::Observer& observer) try {
  Fields fields;
  for (const ProblemResult& problem : merged.problems) {
    if (problem.unconfirmed) fields[problem.place] = field_of(problem);
  }
  if (!fields.empty()) time_together(merged, std::move(fields), origin, device, observer);
} catch (const Error& error) {
  warn_of_unconfirmed(merged, error.what());
}

void warn_of_unconfirmed(SweepResult& merged, const std::string& reason) {
  if (std::ranges::none_of(merged.problems, &ProblemResult::unconfirmed)) return;
  merged.warnings.push_back("split problems are unconfirmed, and have no winner: " + reason);
}

}  // namespace kjit::cluster
