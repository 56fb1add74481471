#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/files.hpp"
#include "base/text.hpp"
#include "daemon/backends/backends.hpp"
#include "daemon/backends/host/executor.hpp"
#include "daemon/backends/host/host_compiler.hpp"
#include "daemon/compile/elf_file.hpp"

namespace kjit::backends::host {
namespace {

using device::Address;
using device::as_address;
using device::as_pointer;

// Unmapped, on each side of an allocation, so that a wild write faults and spoils nothing else.
constexpr std::uint64_t moat_bytes = 64 << 20;

class HostKernel final : public device::Function {
 public:
  HostKernel(Executor& executor, const std::string& binary)
      : executor_(executor),
        file_(memory_file(binary)),
        library_(::dlopen(file_.proc_path().c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr) throw Error(ErrorCode::launch_error, ::dlerror());
    attach_ = reinterpret_cast<kjit_host::Attach*>(::dlsym(library_, "kjit_attach"));
    run_thread_ = reinterpret_cast<kjit_host::RunThread*>(::dlsym(library_, "kjit_run_thread"));
  }

  ~HostKernel() override {
    ::dlclose(library_);
    // The loader knows a library by its path. If this one stays loaded and its descriptor's number
    // were used again, the next kernel would silently be this one.
    if (::dlopen(file_.proc_path().c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr) file_.release();
  }

  HostKernel(const HostKernel&) = delete;
  HostKernel& operator=(const HostKernel&) = delete;

  void launch(const Geometry& geometry, device::Arguments& arguments) override {
    if (geometry.cluster.volume() > 1) throw Error(ErrorCode::unsupported, "host has no clusters");
    executor_.run({attach_, run_thread_, arguments.pointers(), geometry});
  }

  std::optional<device::Region> variable(const std::string& lowered_name) override {
    const auto symbol = compile::ElfFile(read_file(file_.proc_path())).symbol(lowered_name);
    link_map* loaded = nullptr;
    if (!symbol || symbol->kind != compile::ElfFile::Symbol::Kind::object ||
        ::dlinfo(library_, RTLD_DI_LINKMAP, &loaded) != 0) {
      return std::nullopt;
    }
    return device::Region{loaded->l_addr + symbol->address, symbol->size};
  }

 private:
  Executor& executor_;
  Fd file_;
  void* library_;
  kjit_host::Attach* attach_ = nullptr;
  kjit_host::RunThread* run_thread_ = nullptr;
};

// Everything runs at once, so there is never anything to wait for.
class HostDevice final : public device::Device {
 public:
  explicit HostDevice(const DeviceInfo& info) : Device(info), executor_(info.multiprocessors) {}

  Address allocate(std::uint64_t bytes) override {
    void* moated = bytes > free_bytes()
                       ? MAP_FAILED
                       : ::mmap(nullptr, bytes + 2 * moat_bytes, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (moated == MAP_FAILED) throw Error(ErrorCode::out_of_memory, "out of memory");
    const Address address = as_address(moated) + moat_bytes;
    allocated_bytes_ += bytes;
    if (::mprotect(as_pointer(address), bytes, PROT_READ | PROT_WRITE) != 0) {
      free({address, bytes});
      throw Error(ErrorCode::out_of_memory, "out of memory");
    }
    return address;
  }

  void free(device::Region region) noexcept override {
    ::munmap(as_pointer(region.address - moat_bytes), region.bytes + 2 * moat_bytes);
    allocated_bytes_ -= region.bytes;
  }

  std::uint64_t free_bytes() override { return info().memory_bytes - allocated_bytes_; }

  void upload(Address to, std::string_view bytes) override {
    bytes.copy(static_cast<char*>(as_pointer(to)), bytes.size());
  }

  void download(Address from, std::span<char> bytes) override {
    std::memcpy(bytes.data(), as_pointer(from), bytes.size());
  }

  void copy(Address to, Address from, std::uint64_t bytes) override {
    std::memcpy(as_pointer(to), as_pointer(from), bytes);
  }

  void set(device::Region region, std::uint8_t byte) override {
    std::memset(as_pointer(region.address), byte, region.bytes);
  }

  void synchronize() override {}
  void* stream() override { return nullptr; }

  std::unique_ptr<device::Function> load(const std::string& binary,
                                         const KernelInfo& /*info*/) override {
    return std::make_unique<HostKernel>(executor_, binary);
  }

  device::Replay record(const device::Work& untimed, const device::Work& timed) override {
    return [=] {
      untimed();
      const auto start = std::chrono::steady_clock::now();
      timed();
      return device::Microseconds(std::chrono::steady_clock::now() - start);
    };
  }

 private:
  Executor executor_;
  std::uint64_t allocated_bytes_ = 0;
};

std::string cpu_name() {
  for (const std::string& line : split(read_file("/proc/cpuinfo"), '\n')) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "CPU";
}

// What one core shares. The C library would give the sum over all of a processor's dies.
std::uint64_t last_level_cache_bytes() {
  std::uint64_t bytes = 8 << 20;
  for (int level = 0;; ++level) {
    const std::string path = concat("/sys/devices/system/cpu/cpu0/cache/index", level, "/size");
    if (!is_file(path)) return bytes;
    bytes = std::stoull(read_file(path)) << 10;  // "16384K"
  }
}

std::vector<DeviceInfo> list_cpus() {
  utsname system{};
  ::uname(&system);
  // Half of it is left to the machine.
  const auto memory =
      static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  // Several stand in for a machine with several GPUs, and share its cores.
  const auto count = static_cast<unsigned>(number_in_environment("KJIT_HOST_DEVICES", 1, 64));
  std::vector<DeviceInfo> devices(
      count, {.backend = Backend::host,
              .name = cpu_name(),
              .arch = native_arch(),
              .uuid = "host",
              .driver = concat("Linux ", system.release),
              .memory_bytes =
                  number_in_environment("KJIT_HOST_MIB", (memory >> 21) / count, 1 << 30) << 20,
              .cache_bytes = last_level_cache_bytes(),
              .multiprocessors = std::max(1U, usable_cores() / count),
              .max_shared_bytes = max_shared_bytes});
  for (unsigned i = 1; i < count; ++i) {
    devices[i].index = i;
    devices[i].uuid = concat("host-", i);
  }
  return devices;
}

}  // namespace
}  // namespace kjit::backends::host

namespace kjit::backends {

const Implementation host_backend{
    []() -> std::unique_ptr<compile::Compiler> { return std::make_unique<host::HostCompiler>(); },
    [] { host::find_cxx(); }, host::list_cpus,
    [](const DeviceInfo& info) -> std::unique_ptr<device::Device> {
      return std::make_unique<host::HostDevice>(info);
    }};

}  // namespace kjit::backends
