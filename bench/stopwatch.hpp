#pragma once

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <vector>

#include "base/fd.hpp"
#include "base/quantile.hpp"

namespace kjit::bench {

template <class Work>
double microseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

// The median time of each job. They take turns, in runs of `run_length`, so that drift affects all
// equally.
template <class... Jobs>
std::array<double, sizeof...(Jobs)> interleaved_medians(int runs, int run_length, Jobs... jobs) {
  std::array<std::vector<double>, sizeof...(Jobs)> samples;
  for (int run = 0; run < runs; ++run) {
    auto into = samples.begin();
    const auto take = [&](auto& job) {
      for (int i = 0; i < run_length; ++i) into->push_back(microseconds(job));
      ++into;
    };
    (take(jobs), ...);
  }
  std::array<double, sizeof...(Jobs)> medians{};
  for (std::size_t i = 0; i < medians.size(); ++i) medians[i] = median(samples[i]);
  return medians;
}

// A child process that sends back each byte, over a Unix socket.
class Echo {
 public:
  Echo() {
    auto [ours, theirs] = socket_pair(SOCK_STREAM);
    child_ = ::fork();
    if (child_ == 0) {
      ours.reset();
      for (char byte = 0;
           ::read(theirs.get(), &byte, 1) == 1 && ::write(theirs.get(), &byte, 1) == 1;) {
      }
      ::_exit(0);
    }
    socket_ = std::move(ours);
  }

  ~Echo() {
    ::shutdown(socket_.get(), SHUT_RDWR);
    ::waitpid(child_, nullptr, 0);
  }

  Echo(const Echo&) = delete;
  Echo& operator=(const Echo&) = delete;

  void round_trip() const {
    char byte = 0;
    if (::write(socket_.get(), &byte, 1) != 1 || ::read(socket_.get(), &byte, 1) != 1)
      throw_errno("echo");
  }

 private:
  pid_t child_;
  Fd socket_;
};

inline void print_ratio(const char* what, double ratio, const char* target, double first,
                        double second, const char* unit) {
  std::printf("%-44s %8.2f  (target %s)  %.4g and %.4g %s\n", what, ratio, target, first, second,
              unit);
  std::fflush(stdout);
}

}  // namespace kjit::bench
