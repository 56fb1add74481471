#include "sweep/winners/tuning_lock.hpp"

#include <fcntl.h>

#include <cerrno>
#include <thread>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "protocol/endpoint.hpp"
#include "spec/plan/keys.hpp"
#include "sweep/compile/progress.hpp"

namespace kjit::sweep {

// Each sweep has one byte of a lock file.
runtime::Owned lock_tuning(const spec::SweepSpec& spec, const Cancellation* cancellation) {
  const std::string path = protocol::Locations::from_environment().runtime_dir + "/tuning.lock";
  const auto file = std::make_shared<Fd>(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!*file) throw_errno("cannot open " + path);
  const off_t byte =
      std::stoll(spec::digest(spec.name + real_path(spec.folder)).substr(0, 15), nullptr, 16);
  const auto set_lock = [file, byte](short type) {
    struct flock range {
      .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1, .l_pid = 0
    };
    return ::fcntl(file->get(), F_OFD_SETLK, &range) == 0;
  };
  while (!set_lock(F_WRLCK)) {
    if (errno != EAGAIN && errno != EACCES) throw_errno("cannot lock " + path);
    stop_if_cancelled(cancellation);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  // Closing the file would not do, since a child that was forked meanwhile has it open too.
  return {nullptr, [set_lock](void* /*nothing*/) { set_lock(F_UNLCK); }};
}

}  // namespace kjit::sweep
