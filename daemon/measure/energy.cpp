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
// between two of its steps, once that of earlier work has faded.
constexpr std::chrono::milliseconds settling_time{150};
constexpr std::chrono::milliseconds measuring_time{350};
constexpr std::chrono::seconds longest_step{2};

struct Reading {
  std::chrono::steady_clock::time_point time;
  double joules;
};

Reading next_step(const ReadJoules& read_joules) {
  const auto deadline = std::chrono::steady_clock::now() + longest_step;
  for (const std::optional<double> before = read_joules();
       before && std::chrono::steady_clock::now() < deadline;) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    if (const std::optional<double> now = read_joules(); now > before)
      return {std::chrono::steady_clock::now(), *now};
  }
  throw Error(ErrorCode::unavailable,
              "this device has no energy counter that kjit can read; that takes NVML, and a whole "
              "NVIDIA GPU from sm_70 on");
}

double measure_watts(const ReadJoules& read_joules) {
  std::this_thread::sleep_for(settling_time);
  const Reading first = next_step(read_joules);
  std::this_thread::sleep_for(measuring_time);
  const Reading last = next_step(read_joules);
  return (last.joules - first.joules) /
         std::chrono::duration<double>(last.time - first.time).count();
}

}  // namespace

// Reading the counter takes milliseconds, so another thread does that while this one launches.
double sample_joules(const std::function<double()>& take_sample, const ReadJoules& read_joules) {
  std::future<double> watts = std::async(std::launch::async, measure_watts, read_joules);
  std::vector<double> samples_us;
  do {
    samples_us.push_back(take_sample());
  } while (watts.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
  return watts.get() * median(samples_us) / 1e6;
}

}  // namespace kjit::measure
