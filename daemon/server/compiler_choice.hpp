#pragma once

#include <cstddef>
#include <functional>

#include "protocol/messages.hpp"

namespace kjit::server {

// Called once for each variant of a request, with its index.
using Deliver = std::function<void(std::size_t, protocol::Compiled)>;

// Starts a request that names its compiler.
using Submit = std::function<void(protocol::Compile, Deliver)>;

// Sets the compiler that `request` goes to first, and returns what should receive its results.
//
// For `automatic` that is the run-time compiler. It is kept if it compiles any of the variants, so
// its errors are held back until one succeeds. If none does, the variants go to the offline
// compiler through `submit`. Either way, all that compile come from one compiler.
Deliver choose_compiler(protocol::Compile& request, Deliver deliver, const Submit& submit);

}  // namespace kjit::server
