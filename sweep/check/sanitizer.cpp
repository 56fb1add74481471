#include "sweep/check/sanitizer.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "client/daemon_start.hpp"
#include "runtime/cuda/toolkits.hpp"
#include "sweep/check/workspace.hpp"
#include "sweep/compile/progress.hpp"

namespace kjit::sweep {
namespace {

constexpr int sanitizer_slowdown = 30;

std::string find_sanitizer(const DeviceInfo& device) {
  if (device.backend != Backend::cuda)
    reject("--sanitize needs an NVIDIA GPU, and this is the {} back end",
           to_string(device.backend));
  if (std::string path = runtime::cuda::find_tool("compute-sanitizer"); !path.empty()) return path;
  throw Error(
      ErrorCode::unavailable,
      fmt::format(
          "--sanitize needs compute-sanitizer, which is not in $CUDA_HOME/bin, on PATH, or in {}",
          join(runtime::cuda::toolkit_prefixes(), ", ",
               [](const std::string& prefix) { return prefix + "/bin"; })));
}

// The start of the first report in the tool's output, on one line. Empty if its summary counts
// none.
std::string first_report(const std::string& output) {
  constexpr std::size_t max_lines = 4;
  if (contains(output, " SUMMARY: 0 ")) return "";
  std::vector<std::string> lines;
  for (const std::string& line : split(output, '\n')) {
    if (!line.starts_with("=====") || contains(line, "COMPUTE-SANITIZER")) continue;
    const std::string text(trim(replace_all(line, "=========", "")));
    if (lines.size() == max_lines || (text.empty() && !lines.empty())) break;
    if (!text.empty()) lines.push_back(text);
  }
  return lines.empty() ? fmt::format("it ended with no summary: {}", trim(output))
                       : join(lines, " ");
}

}  // namespace

Sanitizer::Sanitizer(Client& client, CompiledKernels& kernels, DeviceInfo device,
                     std::chrono::milliseconds timeout)
    : client_(client),
      kernels_(kernels),
      device_(std::move(device)),
      timeout_(timeout),
      program_(find_sanitizer(device_)) {}

std::string Sanitizer::run_tool(const std::string& tool,
                                const std::vector<const spec::Configuration*>& configurations) {
  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  const Fd output = memory_file("");
  const pid_t pid =
      spawn({.arguments = {program_, "--tool", tool, "--report-api-errors", "no",
                           "--show-backtrace", "no", client::find_daemon(), "--serve-device"},
             .descriptors = {{theirs.get(), STDIN_FILENO},
                             {output.get(), STDOUT_FILENO},
                             {output.get(), STDERR_FILENO}}});
  theirs.reset();
  std::optional<Error> failure;
  try {
    Device device = client_.attach_device(ours.release(), device_.backend, device_.index);
    Workspace workspace(device, kernels_, sanitizer_slowdown * timeout_);
    for (const spec::Configuration* configuration : configurations) {
      device.launch(workspace.launch(*configuration));
      workspace.cache().clear();  // so that the next one's outputs are uninitialised too
    }
  } catch (const Error& error) {
    failure = error;
  }
  wait_for_exit(pid);  // the worker ends now that its socket is closed
  if (failure && ends_sweep(*failure)) throw Error(*failure);
  std::string report = first_report(read_file(output.proc_path()));
  if (!report.empty() || !failure) return report;
  // A time-out or a lack of memory under the tool says nothing against the kernel.
  if (failure->code() == ErrorCode::fault) return failure->what();
  throw Error(failure->code(),
              fmt::format("under {}: {}; try a smaller problem", tool, failure->what()));
}

std::string Sanitizer::locate_fault(const spec::Configuration& configuration) try {
  spec::Configuration with_lines = configuration;
  for (Code& code : with_lines.launch.functions) code = code.with_line_numbers();
  return run_tool("memcheck", {&with_lines});
} catch (const Error& error) {
  if (ends_sweep(error)) throw;
  return "";
}

// Starting the tool takes seconds, so all run together, and one at a time only after a finding.
std::vector<std::string> Sanitizer::run(
    const std::vector<const spec::Configuration*>& configurations) {
  std::vector<std::string> findings(configurations.size());
  for (const char* tool : {"memcheck", "racecheck", "initcheck"}) {
    std::vector<const spec::Configuration*> passing;
    for (std::size_t i = 0; i < configurations.size(); ++i) {
      if (findings[i].empty()) passing.push_back(configurations[i]);
    }
    if (passing.empty() || run_tool(tool, passing).empty()) continue;
    if (const std::string report = run_tool(tool, {}); !report.empty())
      throw Error(ErrorCode::unavailable,
                  fmt::format("{} does not work here: {}", program_, report));
    for (std::size_t i = 0; i < configurations.size(); ++i) {
      const std::string report = findings[i].empty() ? run_tool(tool, {configurations[i]}) : "";
      if (!report.empty()) findings[i] = fmt::format("{}: {}", tool, report);
    }
  }
  return findings;
}

}  // namespace kjit::sweep
