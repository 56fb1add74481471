#include "runtime/host/shared_memory.hpp"

namespace kjit::runtime::host {
namespace {

// On the host, __shared__ variables are thread-local. So are the built-in variables, and the
// references to dynamic shared memory with their initialisation guards (_ZGV), which must not
// count.
bool is_shared_memory(const ElfFile& elf, const std::string& name) {
  if (name.starts_with("_ZN9kjit_host") || name.starts_with("_ZGV") || name == "__tls_guard")
    return false;
  return !name.starts_with("_Z") || !elf.symbol("_ZGV" + name.substr(2));
}

}  // namespace

std::vector<Region> static_shared_memory(const ElfFile& elf) {
  std::vector<Region> variables;
  for (const ElfFile::Symbol& symbol : elf.symbols()) {
    if (symbol.kind == ElfFile::Symbol::Kind::thread_local_object &&
        is_shared_memory(elf, symbol.name))
      variables.push_back({symbol.address, symbol.size});
  }
  return variables;
}

}  // namespace kjit::runtime::host
