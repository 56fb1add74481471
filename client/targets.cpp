#include "client/targets.hpp"

#include "base/reject.hpp"

namespace kjit::client {

Backend backend_of(Backend stated, const std::string& arch) {
  if (stated != Backend::automatic || arch.empty()) return stated;
  if (arch.starts_with("sm_") || arch.starts_with("compute_")) return Backend::cuda;
  return arch.starts_with("gfx") ? Backend::hip : Backend::host;
}

DeviceInfo find_device(ThinClient& client, Backend backend, std::uint32_t index) {
  const DeviceList list = client.devices();
  for (const DeviceInfo& info : list.devices) {
    if ((backend == Backend::automatic || info.backend == backend) && info.index == index)
      return info;
  }
  if (backend == Backend::host) reject("there is no host device {}", index);
  reject("there is no {} device to take the architecture from; give --arch, such as {}",
         to_string(backend), backend == Backend::hip ? "gfx942" : "sm_90a");
}

Target choose_target(ThinClient& client, Backend backend, const std::string& arch) {
  backend = backend_of(backend, arch);
  if (!arch.empty()) return {backend, arch};
  if (backend == Backend::host) return {backend};
  const DeviceInfo found = find_device(client, backend, 0);
  return {found.backend, found.arch};
}

}  // namespace kjit::client
