#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"

// The locations of the daemon's socket and files, and how to listen and connect safely.
namespace kjit::protocol {

// The descriptor on which a worker process finds its socket to the daemon.
inline constexpr int worker_socket = 3;

struct Locations {
  // From KJIT_HOME, or else the XDG variables.
  static Locations from_environment();

  std::string runtime_dir;  // private to this user and this host
  std::string cache_dir;    // disposable
  std::string state_dir;    // the user's data
  // For the workers' files, in order of preference. Later ones are used when a disk is full.
  std::vector<std::string> scratch_dirs;

  std::string socket() const { return runtime_dir + "/kjitd.sock"; }
  std::string lock() const { return runtime_dir + "/kjitd.lock"; }
  std::string log() const { return state_dir + "/kjitd.log"; }
};

// A folder in /tmp that depends only on the user, and not on the environment.
std::string user_temporary_dir();

// Creates `path` with mode 0700 if need be. Throws if someone else owns it.
void make_private_directory(const std::string& path);

// Replaces any existing socket file, so the caller must hold the daemon's lock.
Fd listen_on(const Locations& locations);

// Empty if no daemon is listening. Throws if the daemon or its folder belongs to another user.
Fd connect_to(const Locations& locations);

bool peer_is_same_user(int socket);

}  // namespace kjit::protocol
