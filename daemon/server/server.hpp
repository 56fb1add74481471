#pragma once

#include <chrono>

#include "base/fd.hpp"
#include "protocol/endpoint.hpp"

namespace kjit::server {

struct Patience {
  std::chrono::seconds without_clients{1800};  // before it exits; 0 for never
  // Before it ends an idle worker, or hangs up on a client that reads nothing.
  std::chrono::seconds with_idlers{120};
};

// Returns on a request to stop, a signal, idleness or the end of its retirement, with its workers
// gone and its files closed.
void serve(const protocol::Locations& locations, Fd listener, Fd lock, const Patience& patience);

}  // namespace kjit::server
