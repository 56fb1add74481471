#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "client/cluster/slurm.hpp"
#include "client/src/launcher.hpp"

namespace kjit::cluster {
namespace {

// A daemon for this process alone, with its files on the node's own disk. Both go when the task
// ends. After a kill -9 the daemon idles out, and the next task on the node removes the files.
class TaskDaemon {
 public:
  TaskDaemon() {
    std::string parent = "/tmp";
    for (const char* variable : {"TMPDIR", "SLURM_TMPDIR"}) {
      if (is_directory(environment_variable(variable))) parent = environment_variable(variable);
    }
    const std::string prefix = concat(parent, "/kjit-task-", ::geteuid(), "-");
    remove_abandoned(prefix);
    home_ = prefix + "XXXXXX";
    if (::mkdtemp(home_.data()) == nullptr) throw_errno("cannot make a folder in " + parent);
    lock_ = try_to_lock(home_);
    write_file(home_ + "/locked", "");
    ::setenv("KJIT_HOME", home_.c_str(), 1);
    remove_on_signal();
    const Output started =
        run_and_capture({{detail::find_daemon(), "--detach", "--idle-seconds", "5"}});
    if (started.status != 0) throw Error(ErrorCode::unavailable, started.text);
    client_.emplace();
  }

  ~TaskDaemon() {
    try {
      client_.value().stop_daemon();
    } catch (const std::exception&) {  // it exits when its socket is removed
    }
    remove_tree(home_);
  }

  TaskDaemon(const TaskDaemon&) = delete;
  TaskDaemon& operator=(const TaskDaemon&) = delete;

  Client& client() { return client_.value(); }

 private:
  static Fd try_to_lock(const std::string& folder) {
    Fd lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    return lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Fd();
  }

  static void remove_abandoned(const std::string& prefix) {
    for (const std::string& folder : list_directory(parent_path(prefix))) {
      if (file_name(folder).starts_with(file_name(prefix)) && is_file(folder + "/locked") &&
          try_to_lock(folder))
        remove_tree(folder);
    }
  }

  // Slurm sends SIGTERM on scancel, and at the time limit.
  void remove_on_signal() const {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::thread([signals, home = home_] {
      int signal = 0;
      ::sigwait(&signals, &signal);
      remove_tree(home);
      ::_exit(128 + signal);
    }).detach();
  }

  std::string home_;
  Fd lock_;
  std::optional<Client> client_;  // it keeps the daemon from idling out
};

}  // namespace

void run_slurm_task(const JobFolder& folder, std::size_t shards, bool merges,
                    sweep::Observer& observer) {
  const sweep::Job job = sweep::job_from_json(read_file(folder.job()));
  TaskDaemon daemon;
  if (!merges) {
    const std::string index = environment_variable("SLURM_ARRAY_TASK_ID");
    const sweep::Shard shard = sweep::parse_shard(concat(index, "/", shards));
    write_file(folder.shard(shard.index),
               to_compact_json(run_shard(daemon.client(), job, load_job(job), shard,
                                         options_for(job), observer)));
    return;
  }
  std::vector<NamedResults> finished;
  for (std::size_t i = 0; i < shards; ++i) {
    if (is_file(folder.shard(i)))
      finished.push_back({folder.shard(i), sweep::read_results(folder.shard(i))});
  }
  if (finished.empty()) sweep::reject("no shard has finished");
  const std::optional<sweep::ShardOrigin> origin = finished[0].results.origin;
  sweep::SweepResult merged = merge(std::move(finished));
  confirm(merged, origin.value(), 0, observer);
  write_file(folder.merged(), to_json(merged));
}

}  // namespace kjit::cluster
