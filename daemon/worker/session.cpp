#include "daemon/worker/session.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <cstring>

#include "daemon/measure/checker.hpp"
#include "daemon/measure/poison.hpp"
#include "daemon/measure/timer.hpp"

namespace kjit::worker {
namespace {

using namespace std::chrono_literals;

// A shared lease is kept this long while waiting for the next request. During a stream of requests,
// it is also how often the worker checks whether another worker wants the lease.
constexpr auto lease_grace = 1ms;
constexpr int max_pipelined_run = 32;

// The copies for rotation are freed when the client has been idle for this long.
constexpr auto copies_grace = 5s;

// A callable's first call may compile and tune, and gets this many times the time limit.
constexpr int first_call_allowance = 30;

device::Address checked_range(const device::Buffer& buffer, std::uint64_t offset,
                              std::uint64_t size) {
  if (offset > buffer.size_bytes() || size > buffer.size_bytes() - offset) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{} bytes at offset {} do not fit in {}, of {} bytes", size, offset,
                            buffer.spec().name, buffer.size_bytes()));
  }
  return buffer.original().address + offset;
}

}  // namespace

Session::Session(device::Device& device, device::Lease& lease, device::Builtins& builtins,
                 protocol::Channel& client, NewOutputs new_outputs,
                 device::Callable::Interpreter python)
    : device_(device),
      lease_(lease),
      builtins_(builtins),
      new_outputs_(new_outputs),
      inbox_(client),
      watchdog_(client.socket()),
      resources_(device, python),
      context_(device, builtins, watchdog_) {}

void Session::serve() {
  try {
    while (true) {
      if (lease_.mode() != device::Lease::Mode::none && !inbox_.ready(lease_grace))
        drain_and_release();
      if (lease_.mode() == device::Lease::Mode::none && !inbox_.ready(copies_grace)) {
        // Freeing memory can stall a kernel that another worker is timing.
        hold_lease(device::Lease::Mode::shared);
        release_copies();
        lease_.release();
      }
      const protocol::Envelope* request = inbox_.next();
      if (request == nullptr) return;
      answer(*request);
      if (inbox_.pipelined_launch() != nullptr) queue_pipelined();
    }
  } catch (const std::exception& error) {
    watchdog_.report_and_exit(protocol::to_failure(error));
  }
}

// On a GPU, launching only queues the kernel, so a series of launches can share one watchdog
// deadline and one check of the lease. Doing those for each launch would make it a tenth slower.
void Session::queue_pipelined() {
  if (deferred_ || lease_.mode() != device::Lease::Mode::shared ||
      device_.info().backend == Backend::host)
    return;
  launches_in_flight_ = true;
  try {
    watchdog_.watch([&] {
      for (int i = 0; i < max_pipelined_run && inbox_.pipelined_launch() != nullptr;
           ++i, inbox_.next())
        launch(inbox_.pipelined_launch()->arm);
    });
  } catch (const Error& error) {
    protocol::Failure failure = unless_faulted(error);
    // The failed launch is still in the inbox. `answer` retries it after running out of memory, and
    // otherwise skips it.
    if (error.code() != ErrorCode::out_of_memory) deferred_ = std::move(failure);
  }
}

void Session::launch(const protocol::Arm& request) {
  const device::Arm arm(device_, resources_, request);
  arm.pack([](const device::Buffer& buffer) { return buffer.original().address; }, packed_);
  resources_.pointer_finder().invalidate();
  arm.set_symbols();
  arm.launch(packed_);
}

// For a check or a timing request. A callable's first call may run a sweep of its own, whose worker
// would wait for ever if this one held the lease.
void Session::prepare(const protocol::Arm& request, std::size_t index) {
  resources_.reset_variables(request);
  device::Callable* callable = resources_.callable_of(request);
  if (callable == nullptr) return;
  if (callable->is_warm()) return callable->forget_outputs();
  const device::Lease::Mode mode = lease_.mode();
  drain_and_release();
  callable->load();
  const auto warm_up = [&] {
    device::Arm(device_, resources_, request)
        .pack([](const device::Buffer& buffer) { return buffer.original().address; }, packed_);
    callable->warm_up(packed_[0].arguments, device_.stream());
  };
  watchdog_.watch_arm(index, warm_up, first_call_allowance);
  watchdog_.watch_arm(index, [&] { device_.synchronize_all_streams(); });
  hold_lease(mode);
}

void Session::answer(const protocol::Envelope& request) {
  // Later requests may depend on one that failed. Until the client has been told of the failure,
  // only Release and SetTimeout run.
  std::optional<protocol::Message> reply = deferred_;
  try {
    if (!request.message)
      throw Error(ErrorCode::version_mismatch, "this kjitd does not know that request");
    if (!reply || std::holds_alternative<protocol::Release>(*request.message) ||
        std::holds_alternative<protocol::SetTimeout>(*request.message)) {
      protocol::Message performed = perform(*request.message);
      if (!reply) reply = std::move(performed);
    }
  } catch (const std::exception& error) {
    reply = deferred_ = unless_faulted(error);
  }
  if (lease_.mode() == device::Lease::Mode::exclusive) drain_and_release();
  if (request.id == 0) return;
  deferred_.reset();
  send(protocol::encode(request.id, *reply));
}

// Throws a fault. Host code reports one as an ordinary failure, and a request that fails may leave
// kernels running. Without the wait, their fault or hang would be blamed on the next request.
protocol::Failure Session::unless_faulted(const std::exception& error) {
  protocol::Failure failure = protocol::to_failure(error);
  if (failure.code == ErrorCode::fault) protocol::raise(failure);
  const auto wait = [&] { device_.synchronize_all_streams(); };
  if (failure.culprit < 0) {
    watchdog_.watch(wait);
  } else {
    watchdog_.watch_arm(failure.culprit, wait);
  }
  return failure;
}

// A client that does not read must not hold up the device, nor fill this process with requests. If
// the client disconnects, the watchdog ends the wait.
void Session::send(std::string_view frame) {
  pollfd client{inbox_.channel().socket().get(), POLLOUT, 0};
  while (true) {
    frame.remove_prefix(std::max<ssize_t>(protocol::send_some(client.fd, frame), 0));
    if (frame.empty()) return;
    drain_and_release();
    ::poll(&client, 1, -1);
  }
}

// The copies are only kept to avoid allocating them again, so they can be freed between requests.
void Session::release_copies() {
  device_.synchronize();
  resources_.release_copies();
  context_.release_memory();
}

protocol::Message Session::perform(const protocol::Message& request) {
  const auto dispatch = [&](const auto& body) -> protocol::Message {
    if constexpr (requires { this->handle(body); }) {
      return handle(body);
    } else {
      throw Error(ErrorCode::invalid_argument, "that request is for the daemon, not for a device");
    }
  };
  const bool measures = std::holds_alternative<protocol::Time>(request) ||
                        std::holds_alternative<protocol::MeasureBandwidth>(request) ||
                        std::holds_alternative<protocol::MeasureCopies>(request);
  hold_lease(measures ? device::Lease::Mode::exclusive : device::Lease::Mode::shared);
  try {
    return std::visit(dispatch, request);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
  }
  release_copies();
  return std::visit(dispatch, request);
}

void Session::hold_lease(device::Lease::Mode mode) {
  const auto now = std::chrono::steady_clock::now();
  if (lease_.mode() == mode && now - lease_checked_ < lease_grace) return;
  lease_checked_ = now;
  if (lease_.mode() == mode && !lease_.is_wanted()) return;
  drain_and_release();
  lease_.acquire(mode);
}

void Session::drain() {
  if (std::exchange(launches_in_flight_, false)) watchdog_.watch([&] { device_.synchronize(); });
}

void Session::drain_and_release() {
  if (lease_.mode() == device::Lease::Mode::none) return;
  launches_in_flight_ = true;  // kjit's own fills and copies count too
  drain();
  lease_.release();
}

protocol::Done Session::handle(const protocol::Allocate& request) {
  const device::Buffer& buffer = resources_.allocate(request);
  if (request.spec.role != BufferRole::out) {
    builtins_.fill(buffer.original(), request.spec);
  } else if (new_outputs_ == NewOutputs::poisoned) {
    device_.set(buffer.original(), measure::nan_byte(request.spec.type));
  }
  return {};
}

protocol::Done Session::handle(const protocol::FillBuffer& request) {
  const device::Buffer& buffer = resources_.buffer(request.buffer);
  BufferSpec spec = buffer.spec();
  spec.fill = request.fill;
  resources_.pointer_finder().invalidate();
  builtins_.fill(buffer.original(), spec);
  return {};
}

protocol::Done Session::handle(const protocol::VaryBuffer& request) {
  const device::Buffer& buffer = resources_.buffer(request.buffer);
  resources_.pointer_finder().invalidate();
  builtins_.vary(buffer.original(), buffer.spec(), request.variation);
  return {};
}

protocol::FreeMemory Session::handle(const protocol::GetFreeMemory& /*request*/) {
  return {device_.free_bytes()};
}

protocol::Data Session::handle(const protocol::ShareBuffer& request) {
  launches_in_flight_ = true;  // its fill may still be running
  drain();
  resources_.pointer_finder().invalidate();
  return {device_.share(resources_.buffer(request.buffer).original().address)};
}

protocol::Difference Session::handle(const protocol::FindDifference& request) {
  drain();
  const device::Buffer& buffer = resources_.buffer(request.buffer);
  builtins_.compare(
      buffer.original(), buffer.spec().type,
      {checked_range(resources_.buffer(request.other), 0, buffer.size_bytes()), exact()});
  const device::Count differing = builtins_.collect().at(0);
  return {differing.count == 0 ? buffer.spec().count : differing.first};
}

protocol::Done Session::handle(const protocol::Upload& request) {
  drain();
  std::string bytes = request.bytes;
  for (const LaunchPlan::BufferReference& reference : request.references) {
    const device::Address address =
        checked_range(resources_.buffer(reference.buffer), reference.offset_bytes, 0);
    if (std::uint64_t{reference.position} + sizeof address > bytes.size())
      throw Error(ErrorCode::invalid_argument, "a pointer lies outside the upload");
    std::memcpy(&bytes[reference.position], &address, sizeof address);
  }
  resources_.pointer_finder().invalidate();
  device_.upload(
      checked_range(resources_.buffer(request.buffer), request.offset_bytes, bytes.size()), bytes);
  return {};
}

protocol::Data Session::handle(const protocol::Download& request) {
  drain();
  const device::Address from =
      checked_range(resources_.buffer(request.buffer), request.offset_bytes, request.size_bytes);
  if (request.size_bytes > protocol::max_frame_bytes / 2) {
    throw Error(ErrorCode::invalid_argument,
                "a download is too large for one message; ask in pieces");
  }
  protocol::Data data{std::string(request.size_bytes, '\0')};
  device_.download(from, data.bytes);
  return data;
}

protocol::Done Session::handle(const protocol::Release& request) {
  drain();
  resources_.release(request.handle);
  return {};
}

protocol::Done Session::handle(const protocol::LoadKernel& request) {
  drain();  // a driver may wait for the device here, and that wait must be watched
  resources_.load(request);
  return {};
}

protocol::Done Session::handle(const protocol::LoadLibrary& request) {
  drain();
  resources_.load(request);
  return {};
}

protocol::Done Session::handle(const protocol::Run& request) {
  launches_in_flight_ = true;
  watchdog_.watch([&] { launch(request.arm); });
  if (request.wait) drain();
  return {};
}

protocol::Done Session::handle(const protocol::Synchronize& /*request*/) {
  drain();
  return {};
}

protocol::Done Session::handle(const protocol::SetTimeout& request) {
  watchdog_.set_timeout(std::min<std::chrono::milliseconds>(request.timeout, 24h * 365));
  return {};
}

CheckReport Session::handle(const protocol::Check& request) {
  drain();
  prepare(request.arm, 0);
  return measure::check(context_, resources_, request);
}

protocol::TimeReport Session::handle(const protocol::Time& request) {
  for (std::size_t i = 0; i < request.arms.size(); ++i) prepare(request.arms[i], i);
  // Counts the processes on the device that are not kjit's. A worker that is starting or exiting
  // can inflate the count, so it is taken before and after the timing, and the smaller is used.
  const auto others = [&] {
    const std::uint32_t ours = lease_.other_workers() + 1;
    return std::max(device_.processes(), ours) - ours;
  };
  const std::uint32_t before = others();
  protocol::TimeReport report = measure::time(context_, resources_, request);
  const std::uint32_t throughout = before > 0 ? std::min(before, others()) : 0;
  for (Timing& timing : report.timings) timing.conditions.other_processes = throughout;
  return report;
}

CopyRates Session::handle(const protocol::MeasureCopies& request) {
  return context_.copy_rates(request.bytes);
}

protocol::Bandwidth Session::handle(const protocol::MeasureBandwidth& /*request*/) {
  return {context_.read_gb_per_s()};
}

}  // namespace kjit::worker
