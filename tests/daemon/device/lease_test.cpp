#include "daemon/device/lease.hpp"

#include <future>

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

using Leases = Sandbox;

TEST_F(Leases, TimingWaitsForLaunchesAndLaterLaunchesWaitForIt) {
  using Mode = device::Lease::Mode;
  device::Lease early(path("lease"));
  device::Lease timing(path("lease"));
  device::Lease late(path("lease"));
  const auto is_waiting = [](const std::future<void>& waiter) {
    return waiter.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout;
  };
  early.acquire(Mode::shared);
  std::future<void> timer =
      std::async(std::launch::async, [&] { timing.acquire(Mode::exclusive); });
  EXPECT_TRUE(eventually([&] { return early.is_wanted(); }));
  const std::future<void> launcher =
      std::async(std::launch::async, [&] { late.acquire(Mode::shared); });
  EXPECT_TRUE(is_waiting(timer));
  early.release();
  timer.get();
  EXPECT_TRUE(is_waiting(launcher));
  timing.release();
}

}  // namespace

}  // namespace kjit::test
