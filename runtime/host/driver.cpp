#include "runtime/host/driver.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstring>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "runtime/elf_file.hpp"
#include "runtime/host/executor.hpp"
#include "runtime/host/shared_memory.hpp"

namespace kjit::runtime::host {
namespace {

class HostKernel final : public Function {
 public:
  HostKernel(Executor& executor, const std::optional<Perturbation>& perturbation,
             const std::string& binary, const KernelInfo& info)
      : Function(info),
        executor_(executor),
        perturbation_(perturbation),
        static_shared_(static_shared_memory(ElfFile(binary))),
        file_(memory_file(binary)),
        library_(::dlopen(file_.proc_path().c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr) throw Error(ErrorCode::launch_error, ::dlerror());
    attach_ = reinterpret_cast<kjit_host::Attach*>(::dlsym(library_, "kjit_attach"));
    run_thread_ = reinterpret_cast<kjit_host::RunThread*>(::dlsym(library_, "kjit_run_thread"));
  }

  ~HostKernel() override {
    ::dlclose(library_);
    // The loader identifies a library by its path, which here contains the descriptor's number. If
    // the library stays loaded, leak the descriptor. Reusing its number would silently load this
    // kernel in place of another.
    if (::dlopen(file_.proc_path().c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr) file_.release();
  }

  HostKernel(const HostKernel&) = delete;
  HostKernel& operator=(const HostKernel&) = delete;

  void launch(const Geometry& geometry, Arguments& arguments, Stream /*stream*/) override {
    if (geometry.cluster.volume() > 1) throw Error(ErrorCode::unsupported, "host has no clusters");
    executor_.run({attach_, run_thread_, arguments.pointers(), geometry, perturbation_, library_,
                   static_shared_});
  }

  std::optional<Region> variable(const std::string& lowered_name) override {
    const auto symbol = ElfFile(read_file(file_.proc_path())).symbol(lowered_name);
    link_map* loaded = nullptr;
    if (!symbol || symbol->kind != ElfFile::Symbol::Kind::object ||
        ::dlinfo(library_, RTLD_DI_LINKMAP, &loaded) != 0) {
      return std::nullopt;
    }
    return Region{loaded->l_addr + symbol->address, symbol->size};
  }

 private:
  Executor& executor_;
  const std::optional<Perturbation>& perturbation_;  // the driver's
  std::vector<Region> static_shared_;
  Fd file_;
  void* library_;
  kjit_host::Attach* attach_ = nullptr;
  kjit_host::RunThread* run_thread_ = nullptr;
};

class HostDriver final : public Driver {
 public:
  explicit HostDriver(const DeviceInfo& device)
      : Driver(device), executor_(device.multiprocessors) {}

  std::unique_ptr<Function> load(const std::string& binary, const KernelInfo& kernel) override {
    return std::make_unique<HostKernel>(executor_, perturbation_, binary, kernel);
  }

  void copy(Address to, Region from, Stream /*stream*/) override {
    std::memcpy(as_pointer(to), as_pointer(from.address), from.bytes);
  }

  void perturb(const std::optional<Perturbation>& perturbation) override {
    perturbation_ = perturbation;
  }

 private:
  Executor executor_;
  std::optional<Perturbation> perturbation_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(const DeviceInfo& device) {
  return std::make_unique<HostDriver>(device);
}

}  // namespace kjit::runtime::host
