#include "daemon/server/worker_process.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "daemon/workers.hpp"

namespace kjit::server {
namespace {

constexpr std::size_t last_words_bytes = 2000;

std::string errors_file(const std::string& scratch) { return scratch + "/stderr"; }

// Its group goes too: the host back end's compiler is a child of the worker.
std::string kill_and_clean_up(pid_t pid, const std::string& scratch) {
  ::kill(-pid, SIGKILL);
  std::string fate = describe_exit(wait_for_exit(pid));
  if (const Fd errors(::open(errors_file(scratch).c_str(), O_RDONLY | O_CLOEXEC)); errors) {
    std::string words(last_words_bytes, '\0');
    words.resize(std::max<ssize_t>(::read(errors.get(), words.data(), words.size()), 0));
    if (!trim(words).empty()) fate += concat(":\n", trim(words));
  }
  remove_tree(scratch);
  return fate;
}

}  // namespace

void end_all_workers(Runtime& runtime) {
  for (const pid_t pid : runtime.workers) ::kill(-pid, SIGKILL);
  for (const pid_t pid : runtime.workers) wait_for_exit(pid);
  runtime.undertaker.finish();
}

WorkerProcess::WorkerProcess(Runtime& runtime, const std::string& role, Environment environment)
    : runtime_(runtime) {
  static std::uint64_t workers_started = 0;
  scratch_ = concat(runtime.locations.scratch_dir, "/", ++workers_started);
  make_directories(scratch_);
  const Fd errors(
      ::open(errors_file(scratch_).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!errors) throw_errno("cannot write in " + scratch_, ErrorCode::storage);
  // The compilers' own caches know nothing of kjit's rules, and would hide the files that are read.
  environment.insert(environment.end(),
                     {"TMPDIR=" + real_path(scratch_), "LC_ALL=C", "CCACHE_DISABLE=1",
                      "AMD_COMGR_CACHE=0", "CUDA_CACHE_DISABLE=1"});
  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  // /proc/self/exe is this very build, even after an upgrade has replaced the file.
  pid_ = spawn({.arguments = {"kjitd", role, runtime.locations.runtime_dir},
                .environment = std::move(environment),
                .directory = scratch_,
                .descriptors = {{errors.get(), STDERR_FILENO}, {theirs.get(), worker_socket}},
                .own_process_group = true,
                .executable = "/proc/self/exe"});
  runtime.workers.insert(pid_);
  connection_ = std::make_shared<Connection>(runtime.loop, std::move(ours));
}

WorkerProcess::~WorkerProcess() {
  connection_->close();
  if (pid_ == 0) return;
  runtime_.workers.erase(pid_);
  ::kill(-pid_, SIGKILL);  // now, since the undertaker may be waiting for another
  runtime_.undertaker.post([pid = pid_, scratch = scratch_] { kill_and_clean_up(pid, scratch); });
}

Task<std::string> WorkerProcess::bury() {
  runtime_.workers.erase(pid_);
  auto job = [pid = std::exchange(pid_, 0), scratch = scratch_] {
    return kill_and_clean_up(pid, scratch);
  };
  co_return co_await runtime_.undertaker.run(job);
}

Task<protocol::Message> WorkerProcess::call(const protocol::Message& request,
                                            std::chrono::milliseconds limit, ErrorCode code,
                                            Fd descriptor) {
  if (pid_ == 0) co_return protocol::Failure{code, "the worker is gone"};
  limit = std::min<std::chrono::milliseconds>(limit, std::chrono::hours(24));
  asio::steady_timer deadline(runtime_.loop, limit);
  deadline.async_wait([connection = connection_](boost::system::error_code cancelled) {
    if (!cancelled) connection->close();
  });
  connection_->send(1, request, std::move(descriptor));
  std::optional<protocol::Envelope> reply = co_await connection_->receive();
  if (reply && reply->message) co_return std::move(*reply->message);

  const bool timed_out = deadline.cancel() == 0;
  std::string fate = co_await bury();
  if (timed_out)
    fate = fmt::format("was stopped after {:g} s", std::chrono::duration<double>(limit).count());
  fate = concat(code == ErrorCode::compiler_crash ? "the compiler " : "the device worker ", fate);
  log::warn("{}", fate);
  co_return protocol::Failure{code, fate};
}

Task<> WorkerProcess::wait_for_end() {
  while (co_await connection_->receive()) {
  }
  if (pid_ == 0) co_return;
  const std::string fate = co_await bury();
  if (contains(fate, "\n"))
    log::info("a device worker {}", fate);  // such as a kernel's failed assert
}

std::uint64_t WorkerProcess::resident_bytes() const {
  try {
    return std::stoull(split(read_file(concat("/proc/", pid_, "/statm")), ' ').at(1)) *
           ::sysconf(_SC_PAGESIZE);
  } catch (const std::exception&) {
    return 0;  // it has gone
  }
}

}  // namespace kjit::server
