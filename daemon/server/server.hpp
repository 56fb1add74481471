#pragma once

#include <chrono>

#include "base/fd.hpp"
#include "protocol/endpoint.hpp"

namespace kjit::server {

struct IdleTimeouts {
  std::chrono::seconds before_exit{1800};  // with no clients; 0 for never
  // Before an idle worker is stopped, or a client that reads nothing is disconnected.
  std::chrono::seconds before_release{120};
};

// Runs until a Shutdown request, a signal or the idle timeout, or until the last client of a
// retiring daemon leaves. On return the workers have exited and the files are closed.
void serve(const protocol::Locations& locations, Fd listener, Fd lock,
           const IdleTimeouts& timeouts);

}  // namespace kjit::server
