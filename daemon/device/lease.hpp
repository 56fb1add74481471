#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "base/fd.hpp"

namespace kjit::device {

// The right to use one device, among all of a user's workers. Launches share it, and a timing
// request has it alone. It is a set of locks on a file, so a worker that dies gives it up, and
// taking it costs no round trip to the daemon.
class Lease {
 public:
  enum class Mode { none, shared, exclusive };

  explicit Lease(const std::string& path);

  Mode mode() const { return mode_; }

  // Waits its turn. The lease must not be held.
  void acquire(Mode mode);
  void release();

  // Whether another worker is waiting to have the device alone.
  bool is_wanted() const;

  // How many other workers have this device open.
  std::uint32_t other_workers() const;

 private:
  Fd file_;
  Mode mode_ = Mode::none;
};

}  // namespace kjit::device
