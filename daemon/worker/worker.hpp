#pragma once

#include <string>

#include "daemon/device/callable.hpp"

// kjitd runs itself again as a compile worker or a device worker. A worker talks to the daemon over
// protocol::worker_socket.
namespace kjit::worker {

// Whether that socket exists, so that a daemon really started this process.
bool has_daemon();

// A worker's main function. `role` is "--compile-worker" or "--device-worker".
[[noreturn]] void run(const std::string& role, const std::string& runtime_dir,
                      const std::string& scratch);

// Serves builds in the current folder, which is this worker's scratch folder.
void run_compile_worker();

// The host device's lease is a file in `runtime_dir`; a GPU's is shared by all of a user's daemons.
void run_device_worker(const std::string& runtime_dir);

// A device worker that a client starts itself, under a tool or inside `python`. The client sends
// OpenDevice on `socket`. The worker answers with DeviceOpened and a Compile for the built-in
// kernels, and the client sends those in a Serve.
[[noreturn]] void serve_device_directly(int socket, device::Callable::Interpreter python = nullptr);

}  // namespace kjit::worker
