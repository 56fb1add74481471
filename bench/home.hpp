#pragma once

#include <cstdlib>
#include <kjit/kjit.hpp>
#include <string>

#include "base/fd.hpp"
#include "base/files.hpp"

namespace kjit::bench {

// A temporary KJIT_HOME, and so a separate daemon and cache.
class Home {
 public:
  Home() {
    if (::mkdtemp(folder_.data()) == nullptr) throw_errno("mkdtemp");
  }
  ~Home() { remove_tree(folder_); }  // the daemon sees that, and exits
  Home(const Home&) = delete;
  Home& operator=(const Home&) = delete;

  Client connect() const {
    ::setenv("KJIT_HOME", folder_.c_str(), 1);
    return {};
  }

  const std::string& folder() const { return folder_; }

 private:
  std::string folder_ = "/tmp/kjit-bench-XXXXXX";
};

}  // namespace kjit::bench
