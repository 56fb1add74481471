#pragma once

#include <string>

// The other two faces of the kjitd executable. Each talks to the daemon over this descriptor.
namespace kjit {

inline constexpr int worker_socket = 3;

// Works in the current folder, which is its own.
void run_compile_worker();

// The host device's lease is a file in `runtime_dir`; a GPU's is shared by all of a user's daemons.
void run_device_worker(const std::string& runtime_dir);

}  // namespace kjit
