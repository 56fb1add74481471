#pragma once

#include <array>

namespace kjit::backends {

// A SOCK_SEQPACKET socket in the compiler's process. A request is a FileAccess and then a path. The
// reply is a path and then a NUL.
inline constexpr int preload_socket = 3;
using PathMessage = std::array<char, 4100>;

}  // namespace kjit::backends
