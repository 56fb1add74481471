#pragma once

#include <string>

#include "base/json.hpp"
#include "kjit/sweep/results.hpp"

// The JSON of results and their parts, as it is stored. The readers throw on what they cannot use.
namespace kjit::sweep {

Json to_json(const DeviceInfo& device);
DeviceInfo device_from_json(const Json& object);

std::string to_json(const Result& result);
std::string to_json(const ProblemResult& problem);
// The file's path is made absolute.
std::string to_json(const Job& job);
// On one line, and with samples only for the finalists.
std::string to_compact_json(SweepResult sweep);

Result result_from_json(const std::string& text);
ProblemResult problem_from_json(const std::string& text);
Job job_from_json(const std::string& text);
SweepResult sweep_from_json(const std::string& text);

}  // namespace kjit::sweep
