#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <thread>
#include <utility>

#include "base/files.hpp"
#include "base/stamp.hpp"
#include "client/targets.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "tools/report/changes.hpp"

namespace kjit::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Polling sees a save on any file system, and whether or not the editor replaces the file.
constexpr std::chrono::milliseconds poll_interval{20};

// A compiler does not look for headers in an include folder that is missing, so that is watched.
constexpr std::string_view folder_version = "folder";

std::string version_of(const std::string& path) {
  return is_directory(path) ? std::string(folder_version) : sweep::digest_of_file(path);
}

// Returns the first file whose contents are not as given, once its writer has paused. Returns an
// empty string if there is none within `time`.
std::string wait_for_change(const sweep::FileDigests& files,
                            std::map<std::string, Stamp>& unchanged, Clock::duration time) {
  for (const auto end = Clock::now() + time; Clock::now() < end;
       std::this_thread::sleep_for(poll_interval)) {
    for (const auto& [path, digest] : files) {
      Stamp stamp = Stamp::of(path);
      if (const auto known = unchanged.find(path);
          known != unchanged.end() && known->second == stamp)
        continue;
      if (version_of(path) == digest) {
        unchanged[path] = stamp;
        continue;
      }
      do {
        std::this_thread::sleep_for(poll_interval);
      } while (std::exchange(stamp, Stamp::of(path)) != Stamp::of(path));
      return path;
    }
  }
  return "";
}

class Watcher final : public TerminalObserver {
 public:
  explicit Watcher(const SweepCommand& command)
      : command_(command), output_(command.json, {command.file}) {}

  // A mistake in a file is shown, and the watch goes on. Files of earlier runs stay watched, since
  // a run that fails may not reach them.
  void run_once() {
    files_.try_emplace(resolve_path(current_directory(), command_.file));
    for (auto& [path, digest] : files_) digest = version_of(path);
    planning_error_.clear();
    try {
      show(measure());
    } catch (const Error& error) {
      planning_error_ = find_planning_error();
      note(fmt::format("kjit: {}", error.what()));
    }
    const auto found =
        std::ranges::count_if(files_, [](const auto& file) { return !file.second.empty(); });
    output_.text(fmt::format("Watching {} files. Ctrl-C stops.\n", found));
  }

  // A sweep that cannot be planned has not said which files it lacks, so it is planned again now
  // and then, for at most a fifth of the time.
  void wait() {
    std::map<std::string, Stamp> unchanged;
    for (Clock::duration planning_time{};;) {
      const std::string path =
          wait_for_change(files_, unchanged, 10 * poll_interval + 4 * planning_time);
      if (!path.empty())
        return output_.text(fmt::format("\n{} was saved.\n\n", printable(file_name(path))));
      const auto start = Clock::now();
      if (!planning_error_.empty() && find_planning_error() != planning_error_)
        return output_.text("\nA file that the sweep needs was saved.\n\n");
      planning_time = Clock::now() - start;
    }
  }

  // A sweep gives a folder no digest, which would look like a change after every run.
  void files_read(const sweep::FileDigests& files) override {
    for (const auto& [path, digest] : files) {
      if (std::string& known = files_[path]; known != folder_version) known = digest;
    }
  }

 private:
  std::string find_planning_error() const try {
    sweep::Sweep::file(command_.file, command_.options).dry_run(command_.run.device);
    return "";
  } catch (const Error& error) {
    return error.what();
  }

  // The device stays open, since opening a GPU takes longer than a small sweep.
  sweep::SweepResult measure() {
    const sweep::Sweep job = sweep::Sweep::file(command_.file, command_.options);
    files_read(job.files());
    sweep::RunOptions options = command_.run;
    options.observer = this;
    if (command_.options.compile_only) return job.run(options);
    if (!device_)
      device_ = Client().open_device(
          client::backend_of(command_.options.backend, command_.options.arch), options.device);
    return job.run(*device_, options);
  }

  void show(sweep::SweepResult result) {
    erase_progress();
    const report::Style style(output_.text_stream());
    output_.text(report::render_ranking(result, command_.layout, style));
    for (const auto& [path, digest] : files_) require_apart(command_.json, {path});
    output_.json(to_json(result));
    std::string changes = last_ ? report::render_status_changes(*last_, result) : "";
    try {
      if (last_ && !result.compile_only && !result.check_only)
        changes += report::render_changes(
            report::compare_runs(*last_, result, CompareCommand().threshold_percent / 100), style);
    } catch (const Error&) {  // the two runs have no time in common
    }
    if (last_)
      output_.text(fmt::format("\nSince the last run:\n{}",
                               changes.empty() ? "  no status changed\n" : changes));
    last_ = std::move(result);
  }

  const SweepCommand& command_;
  Output output_;
  sweep::FileDigests files_;
  std::string planning_error_;
  std::optional<Device> device_;
  std::optional<sweep::SweepResult> last_;
};

}  // namespace

void watch(const SweepCommand& command) {
  if (!is_file(command.file)) sweep::Sweep::file(command.file);  // which throws
  for (Watcher watcher(command);; watcher.wait()) watcher.run_once();
}

}  // namespace kjit::cli
