#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/reject.hpp"
#include "client/daemon_start.hpp"
#include "sweep/results/results_json.hpp"
#include "tools/cluster/confirm.hpp"
#include "tools/cluster/merge.hpp"
#include "tools/cluster/slurm.hpp"

namespace kjit::cluster {
namespace {

// A folder on the node's own disk. If a task is killed, the next task on that node removes its
// folder.
class NodeFolder {
 public:
  NodeFolder() {
    std::string parent = "/tmp";
    for (const char* variable : {"TMPDIR", "SLURM_TMPDIR"}) {
      if (is_directory(environment_variable(variable))) parent = environment_variable(variable);
    }
    const std::string prefix = fmt::format("kjit-task-{}-", ::geteuid());
    for (const std::string& folder : list_directory(parent)) {
      if (!file_name(folder).starts_with(prefix)) continue;
      if (const Fd abandoned = try_to_lock(folder)) remove_tree(folder);
    }
    // Another task that is starting may delete the folder before it is locked.
    for (int attempt = 0; attempt < 10 && !(lock_ && is_directory(path_)); ++attempt) {
      path_ = fmt::format("{}/{}XXXXXX", parent, prefix);
      if (::mkdtemp(path_.data()) == nullptr) throw_errno("cannot make a folder in " + parent);
      lock_ = try_to_lock(path_);
    }
  }

  ~NodeFolder() { remove_tree(path_); }
  NodeFolder(const NodeFolder&) = delete;
  NodeFolder& operator=(const NodeFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  static Fd try_to_lock(const std::string& folder) {
    Fd lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    return lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Fd();
  }

  std::string path_;
  Fd lock_;
};

// A private daemon, which exits when this process does, even if the process is killed.
class TaskDaemon {
 public:
  TaskDaemon() {
    ::setenv("KJIT_HOME", home_.path().c_str(), 1);
    const pid_t daemon = spawn({{client::find_daemon(), "--end-with-parent"}});
    clean_up_on_signal(daemon);
    while (!Client::connect_if_running()) {
      if (int status = 0; ::waitpid(daemon, &status, WNOHANG) != 0)
        throw Error(ErrorCode::unavailable, "kjitd " + describe_exit(status));
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    client_.emplace();
  }

  ~TaskDaemon() {
    try {
      client_.value().stop_daemon();
    } catch (const std::exception&) {  // it ends with this process in any case
    }
  }

  TaskDaemon(const TaskDaemon&) = delete;
  TaskDaemon& operator=(const TaskDaemon&) = delete;

 private:
  // Slurm sends SIGTERM on scancel, and at the time limit.
  void clean_up_on_signal(pid_t daemon) const {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::thread([signals, daemon, home = home_.path()] {
      int signal = 0;
      ::sigwait(&signals, &signal);
      ::kill(daemon, SIGSTOP);  // if it were killed, the sweep would start another
      remove_tree(home);
      ::_exit(128 + signal);
    }).detach();
  }

  NodeFolder home_;
  std::optional<Client> client_;
};

}  // namespace

void run_slurm_task(const JobFolder& folder, std::size_t shards, bool merges,
                    sweep::Observer& observer) {
  const sweep::Job job = sweep::job_from_json(read_file(folder.job()));
  const TaskDaemon daemon;
  if (!merges) {
    const std::string index = environment_variable("SLURM_ARRAY_TASK_ID");
    const sweep::Shard shard = sweep::parse_shard(fmt::format("{}/{}", index, shards));
    const sweep::Sweep loaded = sweep::Sweep::file(job.file, job.options);
    write_file(folder.shard(shard.index),
               to_compact_json(loaded.run({.observer = &observer, .shard = shard})));
    return;
  }
  std::vector<NamedResults> finished;
  for (std::size_t i = 0; i < shards; ++i) {
    if (is_file(folder.shard(i)))
      finished.push_back({folder.shard(i), sweep::read_results(folder.shard(i))});
  }
  if (finished.empty()) reject("no shard has finished");
  const std::optional<sweep::ShardOrigin> origin = finished[0].results.origin;
  sweep::SweepResult merged = merge(std::move(finished));
  confirm(merged, origin.value(), 0, observer);
  write_file(folder.merged(), to_json(merged));
}

}  // namespace kjit::cluster
