#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/files.hpp"
#include "base/process.hpp"
#include "daemon/backends/backends.hpp"
#include "daemon/backends/compiler_process.hpp"
#include "daemon/backends/host/cpu_name.hpp"
#include "daemon/backends/host/host_compiler.hpp"
#include "runtime/host/driver.hpp"

namespace kjit::backends::host {
namespace {

using runtime::Address;
using runtime::as_address;
using runtime::as_pointer;

// An inaccessible margin on each side of an allocation, so that a stray write faults instead of
// corrupting other data.
constexpr std::uint64_t margin_bytes = 64 << 20;

// Work runs as soon as it is queued, so there is never anything to wait for.
class HostDevice final : public device::Device {
 public:
  explicit HostDevice(const DeviceInfo& info) : Device(runtime::host::make_driver(info)) {}

  Address allocate(std::uint64_t bytes) override {
    void* mapping = bytes > free_bytes()
                        ? MAP_FAILED
                        : ::mmap(nullptr, bytes + 2 * margin_bytes, PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) throw Error(ErrorCode::out_of_memory, "out of memory");
    const Address address = as_address(mapping) + margin_bytes;
    allocated_bytes_ += bytes;
    if (::mprotect(as_pointer(address), bytes, PROT_READ | PROT_WRITE) != 0) {
      free({address, bytes});
      throw Error(ErrorCode::out_of_memory, "out of memory");
    }
    return address;
  }

  void free(device::Region region) noexcept override {
    ::munmap(as_pointer(region.address - margin_bytes), region.bytes + 2 * margin_bytes);
    allocated_bytes_ -= region.bytes;
  }

  std::uint64_t free_bytes() override { return info().memory_bytes - allocated_bytes_; }

  void upload(Address to, std::string_view bytes) override {
    bytes.copy(static_cast<char*>(as_pointer(to)), bytes.size());
  }

  void download(Address from, std::span<char> bytes) override {
    std::memcpy(bytes.data(), as_pointer(from), bytes.size());
  }

  void set(device::Region region, std::uint8_t byte) override {
    std::memset(as_pointer(region.address), byte, region.bytes);
  }

  void synchronize() override {}
  void* stream() override { return nullptr; }

  device::Replay record(const device::Work& untimed, const device::Work& timed) override {
    return [=] {
      untimed();
      const auto start = std::chrono::steady_clock::now();
      timed();
      return device::Microseconds(std::chrono::steady_clock::now() - start);
    };
  }

 private:
  std::uint64_t allocated_bytes_ = 0;
};

// The size of the last-level cache that one core can use. The C library would give the sum over all
// of a processor's dies.
std::uint64_t last_level_cache_bytes() {
  std::uint64_t bytes = 8 << 20;
  for (int level = 0;; ++level) {
    const std::string path = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/size", level);
    if (!is_file(path)) return bytes;
    bytes = std::stoull(read_file(path)) << 10;  // "16384K"
  }
}

std::vector<DeviceInfo> list_cpus() {
  utsname system{};
  ::uname(&system);
  // By default the devices get half of the machine's memory between them.
  const auto memory =
      static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  // Several host devices simulate a machine with several GPUs. They divide its cores.
  const auto count = static_cast<unsigned>(number_in_environment("KJIT_HOST_DEVICES", 1, 64));
  std::vector<DeviceInfo> devices(
      count, {.backend = Backend::host,
              .name = cpu_name(read_file("/proc/cpuinfo")),
              .arch = runtime::host::native_arch(),
              .uuid = "host",
              .driver = fmt::format("Linux {}", system.release),
              .memory_bytes =
                  number_in_environment("KJIT_HOST_MIB", (memory >> 21) / count, 1 << 30) << 20,
              .cache_bytes = last_level_cache_bytes(),
              .multiprocessors = std::max(1U, usable_cores() / count),
              .max_shared_bytes = runtime::host::max_shared_bytes});
  for (unsigned i = 1; i < count; ++i) {
    devices[i].index = i;
    devices[i].uuid = fmt::format("host-{}", i);
  }
  return devices;
}

}  // namespace
}  // namespace kjit::backends::host

namespace kjit::backends {

const Implementation host_backend{[](CompilerKind /*kind*/) -> std::unique_ptr<compile::Compiler> {
                                    return std::make_unique<host::HostCompiler>();
                                  },
                                  [] { find_cxx(); }, host::list_cpus,
                                  [](const DeviceInfo& info) -> std::unique_ptr<device::Device> {
                                    return std::make_unique<host::HostDevice>(info);
                                  }};

}  // namespace kjit::backends
