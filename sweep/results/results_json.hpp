#pragma once

#include <string>

#include "base/json.hpp"
#include "base/write_in_pieces.hpp"
#include "kjit/sweep/results.hpp"
#include "protocol/device_json.hpp"
#include "sweep/results/result_spool.hpp"

// The JSON of results and their parts, as it is stored. The readers throw on what they cannot use.
namespace kjit::sweep {

std::string to_json(const Result& result);
std::string to_json(const ProblemResult& problem);
// The file's path is made absolute.
std::string to_json(const Job& job);
// On one line, and with samples only for the finalists.
std::string to_compact_json(const SweepResult& sweep);

// Adds a batch of a problem's results to the spool, as Observer::take_results offers them.
void spool_results(const ProblemResult& batch, ResultSpool& spool);
// The text of `to_json`. A problem that is in the spool gets its results from there.
void write_json(const SweepResult& sweep, const WritePiece& write, const ResultSpool& spool = {});

Result result_from_json(const std::string& text);
ProblemResult problem_from_json(const std::string& text);
Job job_from_json(const std::string& text);
SweepResult sweep_from_json(const std::string& text);

}  // namespace kjit::sweep
