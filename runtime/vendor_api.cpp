#include "runtime/vendor_api.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <sys/utsname.h>

#include "base/files.hpp"
#include "base/process.hpp"
#include "kjit/error.hpp"

namespace kjit::runtime {

VendorApi::VendorApi(const std::string& library) {
  if (library == no_library) return;
  handle_ = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  link_map* loaded = nullptr;
  if (handle_ == nullptr || ::dlinfo(handle_, RTLD_DI_LINKMAP, &loaded) != 0) {
    throw Error(ErrorCode::unavailable, ::dlerror());
  }
  path_ = loaded->l_name;
}

void* VendorApi::resolve(const char* symbol, Need need) {
  ++size_;
  if (handle_ == nullptr) return nullptr;
  void* address = ::dlsym(handle_, symbol);
  if (address == nullptr && need == Need::required) {
    throw Error(ErrorCode::unavailable, fmt::format("{} is too old: it lacks {}", path_, symbol));
  }
  return address;
}

bool VendorApi::exports(const char* symbol) const {
  return handle_ != nullptr && ::dlsym(handle_, symbol) != nullptr;
}

std::string find_library(const std::vector<std::string>& prefixes, std::string_view stem) {
  constexpr int highest_major = 20;
  utsname system{};
  ::uname(&system);
  const std::string multiarch = fmt::format("/lib/{}-linux-gnu", system.machine);
  for (const std::string& prefix : prefixes) {
    for (const std::string& folder : {prefix + "/lib64", prefix + "/lib", prefix + multiarch}) {
      for (int major = highest_major; major > 0; --major) {
        if (std::string path = fmt::format("{}/{}.{}", folder, stem, major); is_file(path))
          return path;
      }
    }
  }
  return "";
}

std::vector<std::string> prefixes_from(std::initializer_list<const char*> variables) {
  std::vector<std::string> prefixes;
  for (const char* variable : variables) {
    if (std::string value = environment_variable(variable); !value.empty()) {
      prefixes.push_back(std::move(value));
    }
  }
  return prefixes;
}

std::string bundled_prefix(std::string_view name) {
  return fmt::format("{}/toolchains/{}", parent_path(parent_path(own_executable())), name);
}

std::string loaded_library(std::string_view stem) {
  for (const link_map* library = _r_debug.r_map; library != nullptr; library = library->l_next) {
    if (file_name(library->l_name).starts_with(stem)) return library->l_name;
  }
  return "";
}

}  // namespace kjit::runtime
