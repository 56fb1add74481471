#include "client/device_link.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace kjit::client {
namespace {

constexpr std::size_t max_loaded_kernels = 512;

}  // namespace

BufferState::~BufferState() { device->release(*this); }

DeviceLink::DeviceLink(std::shared_ptr<DaemonLink> daemon, protocol::OpenDevice request)
    : daemon_(std::move(daemon)), request_(request) {
  open();
}

DeviceLink::DeviceLink(std::shared_ptr<DaemonLink> daemon, protocol::OpenDevice request,
                       std::function<int()> start_worker)
    : daemon_(std::move(daemon)), request_(request), start_worker_(std::move(start_worker)) {
  open();
}

// It does for the worker what the daemon does for its own.
protocol::DeviceOpened DeviceLink::attach(Fd worker) {
  channel_.emplace(std::move(worker)).send(next_number_++, request_);
  auto opened = protocol::expect<protocol::DeviceOpened>(await_reply());
  const auto builtins = protocol::expect<protocol::Compile>(await_reply());
  const auto program = std::make_shared<const protocol::Program>(builtins.program);
  std::vector<std::shared_ptr<KernelState>> kernels;
  kernels.reserve(builtins.variants.size());
  for (const Variant& variant : builtins.variants)
    kernels.push_back(
        std::make_shared<KernelState>(KernelState{daemon_, program, variant, "", true}));
  daemon_->submit(kernels);
  protocol::Serve serve;
  for (const std::shared_ptr<KernelState>& kernel : kernels) {
    daemon_->wait_for(*kernel);
    serve.builtins.push_back(kernel->result.value());
  }
  channel_.value().send(0, serve);
  return opened;
}

void DeviceLink::open() {
  const auto opened =
      start_worker_ ? attach(Fd(start_worker_())) : daemon_->call<protocol::DeviceOpened>(request_);
  if (!start_worker_) channel_.emplace(daemon_->take_descriptor());
  if (restarts_ == 0) opened_ = opened;
  // If the GPU has become unavailable, `automatic` falls back to the host. CPU times must not be
  // mixed with the GPU's.
  if (opened.info.uuid != opened_.info.uuid) {
    channel_.reset();
    throw Error(ErrorCode::unavailable,
                fmt::format("{} can no longer be opened", opened_.info.name));
  }
  if (timeout_) channel_.value().send(0, protocol::SetTimeout{*timeout_});
}

// Neither the next worker nor this process can use an exclusive GPU until the worker has exited.
void DeviceLink::close() noexcept {
  if (channel_ && opened_.info.exclusive && !start_worker_ && process_ == ::getpid()) {
    const int socket = channel_->socket().get();
    ::shutdown(socket, SHUT_WR);
    std::array<char, 256> unread{};
    ssize_t count = 1;
    while (count > 0 || (count < 0 && errno == EINTR))
      count = ::read(socket, unread.data(), unread.size());
  }
  channel_.reset();
}

void DeviceLink::set_timeout(std::chrono::milliseconds timeout) {
  if (timeout.count() <= 0)
    throw Error(ErrorCode::invalid_argument, "a time limit must be above zero");
  timeout_ = timeout;
  if (channel_) channel_->send(0, protocol::SetTimeout{timeout});
}

std::optional<protocol::Message> DeviceLink::exchange(const protocol::Message& request) {
  if (!channel_) open();
  channel_.value().send(next_number_++, request);
  return await_reply();
}

void DeviceLink::send_without_reply(const protocol::Message& request) {
  if (!channel_) open();
  if (!channel_.value().send(0, request)) protocol::expect<protocol::Done>(await_reply());
}

// A reply with id 0 is the worker's reason for exiting.
std::optional<protocol::Message> DeviceLink::await_reply() {
  channel_.value().spin();
  std::optional<protocol::Envelope> reply = channel_.value().receive();
  if (reply && reply->id != 0) return std::move(reply->message);
  close();
  loaded_.clear();
  ++restarts_;
  if (reply) return std::move(reply->message);
  return protocol::Failure{ErrorCode::connection_lost,
                           "the device's worker died, or its daemon was stopped"};
}

AnyBuffer DeviceLink::allocate(BufferSpec spec) {
  if (spec.name.empty()) spec.name = fmt::format("buffer{}", ++unnamed_buffers_);
  validate(spec.fill, spec.type);
  AnyBuffer buffer;
  buffer.state_ =
      std::make_shared<BufferState>(shared_from_this(), std::move(spec), next_number_++);
  ensure_allocated(buffer);
  return buffer;
}

void DeviceLink::release(const BufferState& buffer) noexcept {
  if (process_ != ::getpid()) return;
  try {
    if (channel_ && buffer.worker == restarts_) channel_->send(0, protocol::Release{buffer.handle});
  } catch (const std::exception&) {  // the buffer is freed when the worker exits
  }
}

protocol::Handle DeviceLink::ensure_allocated(BufferState& buffer) {
  if (buffer.device.get() != this) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{} belongs to another Device", buffer.spec.name));
  }
  if (buffer.worker == restarts_) return buffer.handle;
  call<protocol::Done>(protocol::Allocate{buffer.handle, buffer.spec});
  buffer.worker = restarts_;
  if (buffer.contents == BufferState::Contents::changed)
    buffer.contents = BufferState::Contents::lost;
  return buffer.handle;
}

protocol::Handle DeviceLink::read(const AnyBuffer& buffer) {
  const protocol::Handle handle = ensure_allocated(buffer);
  if (buffer.state().contents != BufferState::Contents::lost) return handle;
  throw Error(
      ErrorCode::data_lost,
      fmt::format(
          "the contents of {} were lost with the device's worker; upload or compute them again",
          buffer.spec().name));
}

protocol::Handle DeviceLink::load(const Kernel& kernel) {
  const std::shared_ptr<KernelState>& state = kernel.state_;
  if (const auto found = loaded_.find(state); found != loaded_.end()) {
    found->second.last_use = next_number_++;
    return found->second.handle;
  }
  const protocol::Handle handle = next_number_++;
  if (!state->library.empty()) {
    call<protocol::Done>(protocol::LoadLibrary{handle, state->library, kernel.entry()});
  } else if (state->program->target.backend == opened_.info.backend) {
    call<protocol::Done>(protocol::LoadKernel{handle, kernel.info(), kernel.binary()});
  } else {
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("{} was compiled for {}, but the device is {}", kernel.entry(),
                    to_string(state->program->target.backend), to_string(opened_.info.backend)));
  }
  loaded_[state] = {handle, handle};
  return handle;
}

void DeviceLink::unload_unused() {
  if (loaded_.size() <= max_loaded_kernels) return;
  std::vector<std::uint64_t> uses;
  uses.reserve(loaded_.size());
  for (const auto& [kernel, loaded] : loaded_) uses.push_back(loaded.last_use);
  std::sort(uses.rbegin(), uses.rend());
  std::erase_if(loaded_, [&](const auto& entry) {
    const bool unused =
        entry.first.expired() || entry.second.last_use < uses[max_loaded_kernels / 2];
    if (unused) channel_.value().send(0, protocol::Release{entry.second.handle});
    return unused;
  });
}

LaunchPlan::Argument DeviceLink::stage(const Argument& argument) {
  LaunchPlan::Argument staged{argument.bytes};
  for (const auto& [buffer, position, offset, map] : argument.references) {
    const BufferSpec& spec = buffer.spec();
    const protocol::Handle handle =
        spec.role == BufferRole::out ? ensure_allocated(buffer) : read(buffer);
    staged.references.push_back(
        {handle, position, std::min(offset, spec.count + 1) * size_of(spec.type), map});
  }
  return staged;
}

void DeviceLink::upload_table(const AnyBuffer& table, const Argument& contents) {
  auto [bytes, references] = stage(contents);
  call<protocol::Done>(
      protocol::Upload{ensure_allocated(table), 0, std::move(bytes), std::move(references)});
  note_written(table);
  for (const Argument::Reference& reference : contents.references)
    table.state().targets.push_back(reference.buffer);
}

protocol::Arm DeviceLink::stage(const Launch& launch) {
  protocol::Arm arm{{}, launch.bytes, launch.flops};
  for (const Step& step : launch.steps) {
    LaunchPlan::Step& staged =
        arm.steps.emplace_back(LaunchPlan::Step{load(step.kernel), step.geometry});
    staged.arguments.reserve(step.arguments.size());
    for (const Argument& argument : step.arguments) staged.arguments.push_back(stage(argument));
    for (const auto& [name, buffer] : step.symbols) staged.symbols.push_back({name, read(buffer)});
    for (const AnyBuffer& buffer : step.early) staged.early.push_back(read(buffer));
    for (const AnyBuffer& buffer : step.zeroed) staged.zeroed.push_back(read(buffer));
  }
  return arm;
}

}  // namespace kjit::client
