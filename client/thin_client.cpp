#include "kjit/thin_client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/file_kind.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "client/compiler_variables.hpp"
#include "client/daemon_link.hpp"
#include "client/device_link.hpp"

namespace kjit {
namespace {

std::int64_t as_bound(std::uint64_t value) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(value, INT64_MAX));
}

}  // namespace

using protocol::CacheAction;
using protocol::MaintainCache;

CacheStats Cache::stats() { return link_->call<CacheStats>(protocol::GetCacheStats{}); }

std::vector<CacheEntry> Cache::list(std::uint64_t limit) {
  return link_->call<protocol::CacheListing>(protocol::ListCache{limit}).entries;
}

std::string Cache::binary(const std::string& fingerprint) {
  return link_->call<protocol::Data>(protocol::FetchBinary{fingerprint}).bytes;
}

CacheChange Cache::verify() { return link_->call<CacheChange>(MaintainCache{CacheAction::verify}); }

CacheChange Cache::prune(std::optional<std::uint64_t> max_bytes,
                         std::optional<std::chrono::seconds> max_idle) {
  return link_->call<CacheChange>(MaintainCache{CacheAction::prune, "",
                                                max_bytes ? as_bound(*max_bytes) : -1,
                                                max_idle.value_or(std::chrono::seconds(-1))});
}

CacheChange Cache::clear() { return link_->call<CacheChange>(MaintainCache{CacheAction::clear}); }

CacheChange Cache::set_limit(std::uint64_t max_bytes) {
  return link_->call<CacheChange>(MaintainCache{CacheAction::set_limit, "", as_bound(max_bytes)});
}

CacheChange Cache::export_to(const std::string& path) {
  const std::string file = resolve_path(link_->working_dir(), path);
  // The daemon cannot look: closing a database's file would release its locks on it.
  require_replaceable(file, FileKind::cache_archive);
  return link_->call<CacheChange>(MaintainCache{CacheAction::export_to, file});
}

CacheChange Cache::import_from(const std::string& path) {
  return link_->call<CacheChange>(
      MaintainCache{CacheAction::import_from, resolve_path(link_->working_dir(), path)});
}

ThinClient::ThinClient()
    : link_(std::make_shared<client::DaemonLink>(protocol::Locations::from_environment())) {}

std::optional<ThinClient> ThinClient::connect_if_running() {
  const auto locations = protocol::Locations::from_environment();
  Fd socket = protocol::connect_to(locations);
  if (!socket) return std::nullopt;
  return ThinClient(std::make_shared<client::DaemonLink>(locations, std::move(socket)));
}

DeviceList ThinClient::devices() { return link_->call<DeviceList>(protocol::ListDevices{}); }

Device ThinClient::open_device(Backend backend, std::uint32_t index) {
  return Device(std::make_shared<client::DeviceLink>(link_, protocol::OpenDevice{backend, index}));
}

Device ThinClient::attach_device(int socket, Backend backend, std::uint32_t index) {
  const auto only_worker = [socket]() mutable {
    if (socket < 0) throw Error(ErrorCode::connection_lost, "the device's worker has ended");
    return std::exchange(socket, -1);
  };
  return attach_device(only_worker, backend, index);
}

Device ThinClient::attach_device(std::function<int()> start_worker, Backend backend,
                                 std::uint32_t index) {
  return Device(std::make_shared<client::DeviceLink>(link_, protocol::OpenDevice{backend, index},
                                                     std::move(start_worker)));
}

Kernel ThinClient::compile(const Source& source, const std::string& entry, const Target& target,
                           const CompileOptions& options) {
  return compile_all(source, {{entry}}, target, options).front();
}

Kernel ThinClient::compile(const Source& source, const std::string& name,
                           const TemplateArgs& arguments, const Target& target,
                           const CompileOptions& options) {
  if (arguments.spellings.empty()) return compile(source, name, target, options);
  return compile(source, fmt::format("{}<{}>", name, join(arguments.spellings, ", ")), target,
                 options);
}

std::vector<Kernel> ThinClient::compile_all(const Source& source,
                                            const std::vector<Variant>& variants,
                                            const Target& target, const CompileOptions& options) {
  // Resolve the path now, so that headers are found beside the file that was read. The working
  // folder may have changed since the daemon was told of it.
  const bool is_absolute = source.path().starts_with('/');
  const auto program = std::make_shared<const protocol::Program>(protocol::Program{
      is_absolute ? source.path() : resolve_path(current_directory(), source.path()), source.read(),
      target, client::with_flags_from_environment(options, target.backend)});
  std::vector<std::shared_ptr<client::KernelState>> states;
  std::vector<Kernel> kernels;
  for (const Variant& variant : variants) {
    states.push_back(
        std::make_shared<client::KernelState>(client::KernelState{link_, program, variant}));
    kernels.push_back(Kernel(states.back()));
  }
  link_->submit(states);
  return kernels;
}

void ThinClient::record(const std::vector<Measurement>& measurements) {
  link_->call<protocol::Done>(protocol::RecordMeasurements{measurements});
}

std::vector<Measurement> ThinClient::measurements(const MeasurementQuery& query) {
  return link_->call<protocol::MeasurementList>(query).measurements;
}

CacheChange ThinClient::prune_measurements(const PruneOptions& options) {
  return link_->call<CacheChange>(protocol::PruneMeasurements{
      options.job, options.max_bytes ? as_bound(*options.max_bytes) : -1,
      options.max_age.value_or(std::chrono::seconds(-1)), options.winners});
}

DaemonStatus ThinClient::status() { return link_->call<DaemonStatus>(protocol::GetStatus{}); }

void ThinClient::stop_daemon() { link_->shut_down(); }

}  // namespace kjit
