#include "client/sweep/journal.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "client/src/winner.hpp"
#include "client/sweep/digest.hpp"
#include "client/sweep/history.hpp"

namespace kjit::sweep {
namespace {

// Raise it when checking or timing changes enough that older results should be taken again.
constexpr int method_version = 1;

// A verdict holds for one exact field of configurations, in the same roles and states.
std::string verdict_key(const std::vector<std::string>& keys, const ProblemResult& problem) {
  std::string text =
      concat("verdict ", problem.name, " ", describe(problem.values), " ", join(keys, ","));
  for (const Result& result : problem.results) {
    text += concat(" ", result.kernel, " ", to_string(result.role), " ", describe(result.params),
                   " ", to_string(result.status));
  }
  return digest(text);
}

}  // namespace

const std::string& Journal::digest_of_file(const std::string& path) {
  const auto [place, added] = file_digests_.try_emplace(path);
  if (added && !path.empty()) place->second = digest(read_file(path));
  return place->second;
}

std::string Journal::describe_code(const Steps& steps) {
  return join(steps, "", [&](const StepRecipe& step) {
    const Code& code = step.code;
    const std::string identity =
        code.library.empty() ? catalog_.kernel(code).outcome().fingerprint : describe(code);
    return identity + describe_launch(step);
  });
}

std::string Journal::key_of(const Configuration& configuration) {
  std::string text = fmt::format(
      "{} {} {} {} {} {} {} {} setup {} launch {} reference {}", method_version, device_.name,
      device_.uuid, device_.driver, device_.multiprocessors, to_string(spec_.cache),
      configuration.bytes, configuration.flops, describe_code(configuration.setup),
      describe_code(configuration.steps), describe_code(configuration.reference));
  for (const auto& [name, buffer] : configuration.buffers)
    text += describe(BufferRecipe{buffer.spec, digest_of_file(buffer.file)});
  for (const auto& [name, expected] : configuration.expected) {
    const auto& [rtol, atol, exact] = expected.tolerance;
    text += fmt::format("{} {} {} {} {};", name, rtol, atol, exact, digest_of_file(expected.file));
  }
  for (const NameUse& output : configuration.kernel->must_differ)
    text += concat(" differs ", output.name);
  return digest(text);
}

// For a time-out, the time is the limit that was passed.
void Journal::note(const std::string& key, const Problem& problem, const Result& result) {
  const double time_us = result.status == Status::timeout ? limit_us()
                         : result.timing                  ? result.timing->median_us
                                                          : 0;
  pending_.push_back({key, spec_.name, device_.name, describe(problem.values), result.kernel,
                      describe(result.params), std::string(to_string(result.status)), time_us,
                      to_json(result)});
}

void Journal::note_verdict(const std::vector<std::string>& keys, const ProblemResult& verdict) {
  Measurement& stored = pending_.emplace_back(
      Measurement{verdict_key(keys, verdict), spec_.name, device_.name, describe(verdict.values)});
  stored.status = "verdict";
  stored.details = to_json(verdict);
}

std::vector<Measurement> Journal::winners_of(const Problem& problem, const ProblemResult& verdict) {
  const auto recipes = [&](const Steps& steps) {
    std::vector<detail::Winner::Step> all;
    for (const StepRecipe& step : steps) {
      const Code& code = step.code;
      all.push_back({code.source, code.library, code.variant, code.flags, code.include_dirs,
                     catalog_.kernel(code).outcome().fingerprint, step.geometry});
    }
    return all;
  };
  std::vector<Measurement> rows;
  for (const auto& [kernel, index] : verdict.best_by_kernel) {
    const Result& result = verdict.results[index];
    if (result.role != Role::candidate) continue;
    const Configuration& configuration = problem.configurations[index];
    detail::Winner winner{.key = key_of(configuration),
                          .arch = device_.arch,
                          .cache = std::string(to_string(spec_.cache)),
                          .overall = index == verdict.best,
                          .checked = result.checked,
                          .setup = recipes(configuration.setup),
                          .steps = recipes(configuration.steps)};
    for (const auto& [name, value] : result.params) winner.params.push_back({name, value.text()});
    const std::string values = describe(problem.values);
    rows.push_back({concat("best ", winner.key, " ", spec_.name, " ", kernel, " ", values),
                    spec_.name, device_.name, values, kernel, describe(result.params),
                    detail::Winner::status, result.timing.value().median_us,
                    detail::to_details(winner)});
  }
  return rows;
}

void Journal::note_run(const SweepResult& sweep) {
  for (const ProblemResult& problem : sweep.problems)
    pending_.insert(pending_.end(), problem.winners.begin(), problem.winners.end());
  flush();  // a run may be too large to store, and must not take the winners with it
  pending_ = rows_for_run(sweep);
}

void Journal::flush() {
  try {
    if (!pending_.empty()) client_.record(std::exchange(pending_, {}));
  } catch (const Error& error) {
    trouble_ = concat("measurements were not stored: ", error.what());
  }
}

std::optional<std::string> Journal::stored_details(const std::string& key) {
  std::vector<Measurement> found = client_.measurements({{key}});
  if (found.empty()) return std::nullopt;
  if (found[0].status == to_string(Status::timeout) && found[0].time_us < limit_us())
    return std::nullopt;
  return std::move(found[0].details);
}

std::optional<Result> Journal::find(const std::string& key) try {
  const std::optional<std::string> details = stored_details(key);
  return details ? std::optional(result_from_json(*details)) : std::nullopt;
} catch (const Error& error) {
  trouble_ = concat("a stored measurement could not be read: ", error.what());
  return std::nullopt;
}

std::optional<ProblemResult> Journal::find_verdict(const std::vector<std::string>& keys,
                                                   const ProblemResult& unfinished) try {
  const std::optional<std::string> details = stored_details(verdict_key(keys, unfinished));
  return details ? std::optional(problem_from_json(*details)) : std::nullopt;
} catch (const Error& error) {
  trouble_ = concat("a stored verdict could not be read: ", error.what());
  return std::nullopt;
}

}  // namespace kjit::sweep
