#include "daemon/measure/energy.hpp"

#include <chrono>
#include <future>
#include <thread>
#include <vector>

#include "base/quantile.hpp"
#include "kjit/error.hpp"

namespace kjit::measure {
namespace {

// The counter steps every 100 ms on an H100, and more often on some GPUs. The power is taken
// over several of its steps, once that of earlier work has faded.
constexpr std::chrono::milliseconds settling_time{150};
constexpr std::chrono::milliseconds measuring_time{450};
constexpr std::chrono::seconds longest_step{2};

struct Reading {
  std::chrono::steady_clock::time_point time;
  double joules;
};

Reading next_step(const ReadJoules& read_joules, std::optional<double> before) {
  const auto deadline = std::chrono::steady_clock::now() + longest_step;
  while (before && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    if (const std::optional<double> now = read_joules(); now > before)
      return {std::chrono::steady_clock::now(), *now};
  }
  throw Error(ErrorCode::unavailable,
              "this device has no energy counter that kjit can read; that takes NVML, and a whole "
              "NVIDIA GPU from sm_70 on");
}

// The median of the steps, because the driver sometimes stalls, and leaves the GPU idle.
double measure_watts(const ReadJoules& read_joules) {
  std::this_thread::sleep_for(settling_time);
  Reading last = next_step(read_joules, read_joules());
  std::vector<double> watts;
  for (const auto end = last.time + measuring_time; last.time < end;) {
    const Reading next = next_step(read_joules, last.joules);
    watts.push_back((next.joules - last.joules) /
                    std::chrono::duration<double>(next.time - last.time).count());
    last = next;
  }
  return median(watts);
}

}  // namespace

// Reading the counter takes milliseconds, so another thread does that while this one launches.
// Slow launches use energy too, so the time is their mean.
double sample_joules(const std::function<double()>& take_sample, const ReadJoules& read_joules) {
  std::future<double> watts = std::async(std::launch::async, measure_watts, read_joules);
  double total_us = 0;
  int samples = 0;
  do {
    total_us += take_sample();
    ++samples;
  } while (watts.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
  return watts.get() * total_us / samples / 1e6;
}

}  // namespace kjit::measure
