// Preloaded into kjit, it makes the folder in DISGUISED_FOLDER look like an NFS mount, and this
// host like the one named in DISGUISED_HOST.
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int statfs(const char* path, struct statfs* status) noexcept {
  const auto result = static_cast<int>(::syscall(SYS_statfs, path, status));
  const char* folder = std::getenv("DISGUISED_FOLDER");
  if (folder != nullptr && std::strstr(path, folder) == path) status->f_type = 0x6969;
  return result;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int uname(utsname* system) noexcept {
  const auto result = static_cast<int>(::syscall(SYS_uname, system));
  if (const char* host = std::getenv("DISGUISED_HOST"))
    std::strncpy(system->nodename, host, sizeof system->nodename - 1);
  return result;
}
