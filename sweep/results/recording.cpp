#include "sweep/results/recording.hpp"

#include <zlib.h>

#include <array>
#include <map>
#include <memory>
#include <numeric>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "spec/expr/settings_json.hpp"

namespace kjit::sweep {
namespace {

constexpr std::size_t max_recording_bytes = std::size_t{2} << 30;  // once unpacked

template <class Take>
void read_pieces(gzFile file, const std::string& path, Take take) {
  std::array<char, 1 << 16> piece{};
  std::size_t total = 0;
  for (int size = 0; (size = gzread(file, piece.data(), piece.size())) > 0;) {
    total += size;
    if (total > max_recording_bytes)
      reject("it may have at most {} once unpacked", describe_bytes(max_recording_bytes));
    take(std::string_view(piece.data(), size));
  }
  int status = Z_OK;
  if (const char* message = gzerror(file, &status); status != Z_OK)
    reject(replace_all(message, path + ": ", ""));
}

std::string read_maybe_gzipped(const std::string& path) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) throw_errno("cannot open it", ErrorCode::invalid_argument);
  std::string text;
  if (is_file(path)) {  // a first pass finds the size, which a pipe does not allow
    std::size_t size = 0;
    read_pieces(file.get(), path, [&](std::string_view piece) { size += piece.size(); });
    if (gzrewind(file.get()) != 0) throw_errno("cannot read it", ErrorCode::invalid_argument);
    text.reserve(size);
  }
  read_pieces(file.get(), path, [&](std::string_view piece) { text += piece; });
  return text;
}

// Kernel Tuner spells one of them with a single l.
double microseconds_in(const std::string& unit) {
  static const std::map<std::string, double> units{
      {"s", 1e6}, {"seconds", 1e6},    {"ms", 1e3},  {"milliseconds", 1e3}, {"miliseconds", 1e3},
      {"us", 1},  {"microseconds", 1}, {"ns", 1e-3}, {"nanoseconds", 1e-3}};
  const auto found = units.find(lowercase(unit));
  if (found == units.end()) reject("unknown unit of time '{}'", unit);
  return found->second;
}

// The measurement named "time", or else the mean of the runs; 0 where there is neither.
double recorded_us(const Json& row, const std::string& file_unit) {
  for (const Json& measurement : row.value("measurements", Json::array())) {
    if (lowercase(measurement.value("name", "")) != "time") continue;
    const std::string unit = measurement.value("unit", "");
    const Json& value = measurement.at("value");
    return value.is_number()
               ? value.get<double>() * microseconds_in(unit.empty() ? file_unit : unit)
               : 0;
  }
  const auto runs = row.value("times", Json::object()).value("runtimes", std::vector<double>());
  return runs.empty() ? 0
                      : std::accumulate(runs.begin(), runs.end(), 0.0) /
                            static_cast<double>(runs.size()) * microseconds_in(file_unit);
}

Recording::Row read_row(const Json& json, const std::string& unit) {
  static const std::map<std::string, Status> statuses{
      {"correct", Status::ok},           {"compile", Status::compile_error},
      {"runtime", Status::launch_error}, {"timeout", Status::timeout},
      {"correctness", Status::wrong},    {"constraints", Status::pruned}};
  const std::string invalidity = json.value("invalidity", "correct");
  if (!statuses.contains(invalidity)) reject("unknown invalidity '{}'", invalidity);
  Recording::Row row{spec::settings_from_json(json.at("configuration")), statuses.at(invalidity),
                     "recorded as invalid: " + invalidity};
  if (row.status != Status::ok) return row;
  if (json.value("correctness", Json(1)) == 0)
    return {row.configuration, Status::wrong, "recorded as incorrect"};
  const double time_us = recorded_us(json, unit);
  // Older releases of Kernel Tuner mark a failure with a time of 1e20.
  if (!(time_us > 0 && time_us < 1e19))
    return {row.configuration, Status::launch_error, "recorded with no time"};
  return {row.configuration, Status::ok, "", time_us};
}

}  // namespace

Recording parse_recording(std::string_view text) try {
  const Json file = parse_json(text);
  const Json metadata = file.value("metadata", Json::object());
  const std::string unit = metadata.value("timeunit", "ms");
  Recording recording{metadata.value("device", ""), metadata.value("cpu_times", false), {}};
  for (const Json& row : file.at("results")) recording.rows.push_back(read_row(row, unit));
  return recording;
} catch (const Json::exception& error) {
  reject(error.what());
}

Recording read_recording(const std::string& path) try {
  return parse_recording(read_maybe_gzipped(path));
} catch (const Error& error) {
  reject("cannot read {} as a T4 file: {}", path, error.what());
}

}  // namespace kjit::sweep
