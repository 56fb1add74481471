#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "kjit/buffer.hpp"
#include "kjit/device_types.hpp"

namespace kjit {

// One kernel argument: its bytes, and the positions in them where buffers' addresses go.
struct Argument {
  struct Reference {
    AnyBuffer buffer{};
    std::uint32_t position = 0;
    std::uint64_t offset = 0;  // in elements
    std::optional<TensorMap> tensor_map{};
  };

  std::string bytes{};
  std::size_t alignment = 1;
  std::vector<Reference> references{};
};

// A pointer to the element at `index`.
Argument offset(const AnyBuffer& buffer, std::uint64_t index);

// A CUtensorMap by value. Each rotated copy of the buffer gets a map of its own.
Argument tensor_map(const AnyBuffer& buffer, TensorMap map);

// A struct by value, laid out as C lays out these members.
Argument make_struct(const std::vector<Argument>& members);

template <class T>
Argument to_argument(const T& value) {
  if constexpr (std::is_same_v<T, Argument>) {
    return value;
  } else if constexpr (std::is_base_of_v<AnyBuffer, T>) {
    return offset(value, 0);
  } else if constexpr (std::is_null_pointer_v<T>) {
    return to_argument(std::uint64_t{0});
  } else {
    static_assert(!std::is_pointer_v<std::decay_t<T>>,
                  "a host pointer means nothing to a kernel; pass a Buffer");
    static_assert(std::is_trivially_copyable_v<T>, "a kernel argument must be trivially copyable");
    return {std::string(reinterpret_cast<const char*>(&value), sizeof value), alignof(T)};
  }
}

// The same for members that are buffers, numbers or other arguments: struct_of(a, b, n).
template <class... Members>
Argument struct_of(const Members&... members) {
  return make_struct({to_argument(members)...});
}

}  // namespace kjit
