#pragma once

#include <chrono>
#include <optional>
#include <span>

#include "daemon/device/arm.hpp"
#include "daemon/device/builtins.hpp"
#include "daemon/device/lease.hpp"
#include "daemon/device/resources.hpp"
#include "daemon/device/watchdog.hpp"
#include "daemon/measure/context.hpp"
#include "daemon/worker/inbox.hpp"
#include "protocol/channel.hpp"

namespace kjit::worker {

// Serves one client's requests on one device, in order.
class Session {
 public:
  // A tool that looks for reads of uninitialised memory needs outputs to start untouched.
  enum class NewOutputs : std::uint8_t { poisoned, untouched };

  Session(device::Device& device, device::Lease& lease, device::Builtins& builtins,
          protocol::Channel& client, NewOutputs new_outputs = NewOutputs::poisoned,
          device::Callable::Interpreter python = nullptr);

  // Runs until the client disconnects. After a fault it ends the process.
  void serve();

 private:
  void queue_pipelined();
  void launch(const protocol::Arm& request);
  void prepare(const protocol::Arm& request, std::size_t index);
  void answer(const protocol::Envelope& request);
  protocol::Failure unless_faulted(const std::exception& error);
  void send(std::string_view frame);
  void release_copies();
  protocol::Message perform(const protocol::Message& request);
  void hold_lease(device::Lease::Mode mode);
  void drain();
  void drain_and_release();

  protocol::Done handle(const protocol::Allocate& request);
  protocol::Done handle(const protocol::FillBuffer& request);
  protocol::Done handle(const protocol::VaryBuffer& request);
  protocol::FreeMemory handle(const protocol::GetFreeMemory& request);
  protocol::Data handle(const protocol::ShareBuffer& request);
  protocol::Difference handle(const protocol::FindDifference& request);
  protocol::Done handle(const protocol::Upload& request);
  protocol::Data handle(const protocol::Download& request);
  protocol::Done handle(const protocol::Release& request);
  protocol::Done handle(const protocol::LoadKernel& request);
  protocol::Done handle(const protocol::LoadLibrary& request);
  protocol::Done handle(const protocol::Run& request);
  protocol::Done handle(const protocol::Synchronize& request);
  protocol::Done handle(const protocol::SetTimeout& request);
  CheckReport handle(const protocol::Check& request);
  protocol::TimeReport handle(const protocol::Time& request);
  CopyRates handle(const protocol::MeasureCopies& request);
  protocol::Bandwidth handle(const protocol::MeasureBandwidth& request);

  device::Device& device_;
  device::Lease& lease_;
  device::Builtins& builtins_;
  NewOutputs new_outputs_;
  Inbox inbox_;
  device::Watchdog watchdog_;
  device::Resources resources_;
  measure::Context context_;
  std::optional<protocol::Failure> deferred_;  // from a request that wanted no reply
  device::Arm::Packed packed_;                 // reused, to avoid allocating
  bool launches_in_flight_ = false;
  std::chrono::steady_clock::time_point lease_checked_;
};

}  // namespace kjit::worker
