#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"

// Where the daemon and its files are, and how a socket to it is made safely.
namespace kjit::protocol {

// The descriptor on which a worker process finds its socket to the daemon.
inline constexpr int worker_socket = 3;

struct Locations {
  // From KJIT_HOME, or else the XDG variables.
  static Locations from_environment();

  std::string runtime_dir;  // private, and this host's alone
  std::string cache_dir;    // disposable
  std::string state_dir;    // the user's data
  std::vector<std::string>
      scratch_dirs;  // the workers', best first; a later one is for a full disk

  std::string socket() const { return runtime_dir + "/kjitd.sock"; }
  std::string lock() const { return runtime_dir + "/kjitd.lock"; }
  std::string log() const { return state_dir + "/kjitd.log"; }
};

// One folder for each user of this host, whatever the environment says.
std::string user_temporary_dir();

// Creates `path` with mode 0700 if need be. Throws where someone else owns it.
void make_private_directory(const std::string& path);

// Replaces any socket file that is there: the caller holds the lock.
Fd listen_on(const Locations& locations);

// Empty where no daemon listens. Throws where the daemon or its folder is another user's.
Fd connect_to(const Locations& locations);

bool peer_is_same_user(int socket);

}  // namespace kjit::protocol
