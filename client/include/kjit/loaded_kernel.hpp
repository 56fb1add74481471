#pragma once

#include <memory>
#include <string_view>
#include <type_traits>

#include "kjit/items.hpp"
#include "kjit/kernel.hpp"

namespace kjit {

// A kernel from Client::compile, loaded in the calling thread's current context. Any thread may use
// it.
class LoadedKernel {
 public:
  explicit LoadedKernel(const Kernel& kernel);

  // The arguments are as the kernel takes them, with plain pointers. Their sizes are checked.
  template <class... Arguments>
  void launch(const Geometry& geometry, void* stream, const Arguments&... arguments) const {
    static_assert((std::is_trivially_copyable_v<Arguments> && ...));
    launch_bytes(
        geometry, stream,
        {std::string_view(reinterpret_cast<const char*>(&arguments), sizeof(Arguments))...});
  }
  void launch_bytes(const Geometry& geometry, void* stream,
                    Items<std::string_view> arguments) const;

 private:
  struct Loaded;
  std::shared_ptr<Loaded> loaded_;
};

}  // namespace kjit
