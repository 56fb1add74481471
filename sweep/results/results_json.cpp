#include "sweep/results/results_json.hpp"

#include "base/files.hpp"
#include "base/reject.hpp"
#include "sweep/results/json_stream.hpp"
#include "sweep/results/results_format.hpp"

namespace kjit::sweep {
namespace {

constexpr std::size_t max_results_bytes = std::size_t{4} << 30;

Json write_row(const ProblemResult& problem, const Result& result) {
  return JsonMembers::write_object(result, problem.shard_count > 1);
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
  stream.object(JsonMembers::write_object(sweep), "problems", [&] {
    for (const ProblemResult& problem : sweep.problems) {
      stream.next_item();
      stream.object(JsonMembers::write_object(problem, sweep.origin.has_value()), "results",
                    [&] { add_results(problem); });
    }
  });
}

std::string joined(const Pieces& pieces) {
  std::string text;
  pieces([&](std::string_view piece) { text += piece; });
  return text;
}

template <class T>
T read_stored(const std::string& text) try {
  T value;
  JsonMembers::read_object(parse_json(text), value);
  return value;
} catch (const Json::exception& error) {
  reject(error.what());
}

}  // namespace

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

std::string to_json(const Result& result) {
  return dump_json(JsonMembers::write_object(result), -1);
}

std::string to_json(const ProblemResult& problem) {
  return joined([&](const WritePiece& write_piece) {
    JsonStream stream(write_piece, false);
    stream.object(JsonMembers::write_object(problem), "results",
                  [&] { stream_rows(problem, Form::full, stream); });
  });
}

std::string to_json(const Job& job) { return dump_json(JsonMembers::write_object(job), 1); }

Job job_from_json(const std::string& text) { return read_stored<Job>(text); }

Result result_from_json(const std::string& text) { return read_stored<Result>(text); }

ProblemResult problem_from_json(const std::string& text) {
  return read_stored<ProblemResult>(text);
}

SweepResult sweep_from_json(const std::string& text) { return read_stored<SweepResult>(text); }

SweepResult read_results(const std::string& path) {
  const std::string text = read_file(path, max_results_bytes);
  try {
    return sweep_from_json(text);
  } catch (const Error& error) {
    reject("{} does not hold the results of `kjit sweep --json`: {}", path, error.what());
  }
}

}  // namespace kjit::sweep
