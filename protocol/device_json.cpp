#include "protocol/device_json.hpp"

#include "base/reject.hpp"

namespace kjit {
namespace {

Backend backend_from_json(const Json& name) {
  if (name == "replay") return Backend::automatic;  // its times came from a file
  for (const Backend backend : {Backend::cuda, Backend::hip, Backend::host}) {
    if (name == to_string(backend)) return backend;
  }
  reject("unknown value " + name.dump());
}

}  // namespace

Json to_json(const DeviceInfo& device) {
  return {{"backend", to_string(device.backend)},
          {"name", device.name},
          {"index", device.index},
          {"arch", device.arch},
          {"uuid", device.uuid},
          {"driver", device.driver},
          {"memory_bytes", device.memory_bytes},
          {"cache_bytes", device.cache_bytes},
          {"multiprocessors", device.multiprocessors},
          {"max_shared_bytes", device.max_shared_bytes},
          {"peak_gb_per_s", device.peak_gb_per_s},
          {"cpu_times", device.backend == Backend::host}};
}

DeviceInfo device_from_json(const Json& object) {
  return {.backend = backend_from_json(object.at("backend")),
          .index = object.value("index", 0U),
          .name = object.value("name", ""),
          .arch = object.value("arch", ""),
          .uuid = object.value("uuid", ""),
          .driver = object.value("driver", ""),
          .memory_bytes = object.value("memory_bytes", std::uint64_t{0}),
          .cache_bytes = object.value("cache_bytes", std::uint64_t{0}),
          .multiprocessors = object.value("multiprocessors", 0U),
          .max_shared_bytes = object.value("max_shared_bytes", 0U),
          .peak_gb_per_s = object.value("peak_gb_per_s", 0.0)};
}

}  // namespace kjit
