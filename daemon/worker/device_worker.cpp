#include <fmt/core.h>
#include <unistd.h>

#include <optional>

#include "base/process.hpp"
#include "base/text.hpp"
#include "daemon/backends/backends.hpp"
#include "daemon/worker/session.hpp"
#include "daemon/worker/worker.hpp"
#include "protocol/emulation.hpp"
#include "protocol/endpoint.hpp"

namespace kjit::worker {
namespace {

constexpr Backend by_preference[] = {Backend::cuda, Backend::hip, Backend::host};

std::vector<DeviceInfo> visible_devices(Backend backend) {
  std::vector<DeviceInfo> devices = backends::implementation_of(backend).list_devices();
  if (devices.empty()) throw Error(ErrorCode::unavailable, "no device is visible");
  return devices;
}

// A back end that has devices but no compiler appears in both lists.
DeviceList list_all() {
  DeviceList list;
  for (const Backend backend : by_preference) {
    try {
      for (DeviceInfo& device : visible_devices(backend)) list.devices.push_back(std::move(device));
      backends::implementation_of(backend).find_compiler();
    } catch (const Error& error) {
      list.unavailable.push_back({std::string(to_string(backend)), error.what()});
    }
  }
  return list;
}

protocol::DeviceOpened choose(protocol::OpenDevice request) {
  // A check that was meant for the emulator must not pass on another device.
  if (request.backend == Backend::automatic &&
      !environment_variable(protocol::emulated_gpu_variable).empty())
    request.backend = Backend::hip;
  protocol::DeviceOpened chosen;
  for (const Backend backend : by_preference) {
    if (request.backend != Backend::automatic && request.backend != backend) continue;
    std::vector<DeviceInfo> devices;
    try {
      devices = visible_devices(backend);
      backends::implementation_of(backend).find_compiler();
    } catch (const Error& error) {
      chosen.passed_over.push_back({std::string(to_string(backend)), error.what()});
      continue;
    }
    if (request.index >= devices.size()) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("there is no device {}; {} has {}", request.index, to_string(backend),
                              devices.size()));
    }
    chosen.info = devices[request.index];
    return chosen;
  }
  throw Error(ErrorCode::unavailable, join(chosen.passed_over, "\n", [](const NamedValue& reason) {
                return fmt::format("{}: {}", reason.name, reason.value);
              }));
}

// Daemons with different homes share /tmp, and containers that share a home may not.
std::vector<std::string> lease_paths(const DeviceInfo& info, const std::string& runtime_dir) {
  protocol::make_private_directory(runtime_dir);
  if (info.runs_on_cpu()) return {fmt::format("{}/{}.lease", runtime_dir, info.uuid)};
  protocol::make_private_directory(protocol::user_temporary_dir());
  return {fmt::format("{}/{}.lease", protocol::user_temporary_dir(), info.uuid),
          fmt::format("{}/{}.home-lease", runtime_dir, info.uuid)};
}

// The daemon has already been told which device this is, so it compiles the built-in kernels while
// the context is being created.
void open_and_serve(protocol::Channel& daemon, const DeviceInfo& info,
                    const std::string& runtime_dir) {
  std::optional<device::Lease> lease;
  std::unique_ptr<device::Device> device;
  std::optional<protocol::Failure> failure;
  try {
    lease.emplace(lease_paths(info, runtime_dir));
    device = backends::implementation_of(info.backend).open_device(info);
  } catch (const Error& error) {
    failure = {ErrorCode::unavailable, fmt::format("cannot open {}: {}", info.name, error.what())};
  }
  const std::optional<protocol::Envelope> request = daemon.receive();
  if (!request) return;
  protocol::Channel client(daemon.take_descriptor());
  try {
    if (failure) protocol::raise(*failure);
    device::Builtins builtins(*device,
                              protocol::expect<protocol::Serve>(request->message).builtins);
    daemon.send(request->id, protocol::Done{});
    Session(*device, *lease, builtins, client).serve();
  } catch (const std::exception& error) {
    client.send(0, protocol::to_failure(error));
    throw;
  }
}

}  // namespace

void run_device_worker(const std::string& runtime_dir) {
  protocol::Channel daemon{Fd(protocol::worker_socket)};
  const std::optional<protocol::Envelope> request = daemon.receive();
  if (!request || !request->message) return;
  try {
    if (std::holds_alternative<protocol::ListDevices>(*request->message)) {
      daemon.send(request->id, list_all());
      return;
    }
    const protocol::DeviceOpened chosen =
        choose(protocol::expect<protocol::OpenDevice>(request->message));
    daemon.send(request->id, chosen);
    open_and_serve(daemon, chosen.info, runtime_dir);
  } catch (const std::exception& error) {
    daemon.send(request->id, protocol::to_failure(error));
  }
}

void serve_device_directly(int socket, device::Callable::Interpreter python) {
  protocol::Channel client{Fd(socket)};
  const auto next = [&] { return client.receive().value_or(protocol::Envelope()).message; };
  try {
    const protocol::DeviceOpened chosen = choose(protocol::expect<protocol::OpenDevice>(next()));
    const DeviceInfo& info = chosen.info;
    device::Lease lease(lease_paths(info, protocol::Locations::from_environment().runtime_dir));
    const std::unique_ptr<device::Device> device =
        backends::implementation_of(info.backend).open_device(info);
    client.send(1, chosen);
    client.send(1, device::builtins_request({info.backend, info.arch}));
    device::Builtins builtins(*device, protocol::expect<protocol::Serve>(next()).builtins);
    const auto outputs =
        python == nullptr ? Session::NewOutputs::untouched : Session::NewOutputs::poisoned;
    Session(*device, lease, builtins, client, outputs, python).serve();
  } catch (const std::exception& error) {
    client.send(0, protocol::to_failure(error));
  }
  ::_exit(0);  // vendors' exit handlers are slow, and some crash
}

}  // namespace kjit::worker
