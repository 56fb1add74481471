#pragma once

#include <chrono>

#include "base/fd.hpp"
#include "protocol/endpoint.hpp"

namespace kjit::server {

// Serves the clients of `listener` until it is told to stop, or has had none for `idle_limit`. By
// then the databases are closed and the workers gone. The caller must end the process.
void serve(const protocol::Locations& locations, Fd listener, std::chrono::seconds idle_limit);

}  // namespace kjit::server
