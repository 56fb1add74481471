#pragma once

// Calls the user's host function for kjit. Read before the source of a launcher.
#include <stdint.h>
#include <string.h>

#include <exception>
#include <string>
#include <type_traits>
#include <utility>

// Defines kjit_launcher::Stream, stream() and run_on().
#ifdef __KJIT_HOST__
#include <kjit/host_runtime.h>
#else
#include <kjit/gpu_runtime.h>
#endif

namespace kjit_launcher {

// A struct or a tensor map. It converts to any type of its size.
template <size_t Size>
struct Bytes {
  template <class Type, class = std::enable_if_t<sizeof(Type) == Size && std::is_class_v<Type>>>
  operator Type() const {
    Type value;
    memcpy(static_cast<void*>(&value), bytes, Size);
    return value;
  }

  unsigned char bytes[Size];
};

// A table of pointers.
struct Table {
  template <class Type>
  operator Type**() const {
    return static_cast<Type**>(address);
  }

  void* address;
};

// A buffer that can also be passed as a pointer to a class, such as cutlass::half_t or float4, or
// to packed integers. It cannot become a pointer to another floating-point type.
template <class Element>
struct Buffer {
  template <class Type, class = std::enable_if_t<!std::is_floating_point_v<Type> ||
                                                 std::is_same_v<const Type, const Element>>>
  operator Type*() const {
    return reinterpret_cast<Type*>(address);
  }

  Element* address;
};

template <class Type>
Type typed(void* argument) {
  if constexpr (std::is_same_v<Type, Stream>) {
    return stream();
  } else {
    return *static_cast<Type*>(argument);
  }
}

template <class Type>
auto converting(void* argument) {
  if constexpr (std::is_pointer_v<Type> && !std::is_same_v<Type, Stream>) {
    return Buffer<std::remove_pointer_t<Type>>{typed<Type>(argument)};
  } else {
    return typed<Type>(argument);
  }
}

// A status is an enum whose first value means success, as cudaError_t and cutlass::Status are.
template <class Function, class... Arguments>
std::string call_and_check(Function function, Arguments... arguments) {
  if constexpr (std::is_enum_v<decltype(function(arguments...))>) {
    const auto status = static_cast<long>(function(arguments...));
    return status == 0 ? "" : "it returned status " + std::to_string(status);
  } else {
    function(arguments...);
    return "";
  }
}

// The buffers' own types come first, so that template arguments can be deduced from them. If
// neither kind fits, `plain` makes the compiler say why.
template <class... Types, class Viable, class Plain, size_t... Index>
std::string call(void (*)(Types...), Viable viable, Plain plain, void** arguments,
                 std::index_sequence<Index...>) {
  if constexpr (!std::is_invocable_v<Viable, Types&...> &&
                std::is_invocable_v<Viable, decltype(converting<Types>(nullptr))&...>) {
    return call_and_check(viable, converting<Types>(arguments[Index])...);
  } else {
    return call_and_check(plain, typed<Types>(arguments[Index])...);
  }
}

template <class... Types, class Viable, class Plain>
const char* launch(void (*types)(Types...), Viable viable, Plain plain, void** arguments,
                   void* queue) {
  static std::string failure;
  failure = run_on(queue, [&]() -> std::string {
    try {
      return call(types, viable, plain, arguments, std::index_sequence_for<Types...>());
    } catch (const std::exception& error) {
      return std::string("it threw: ") + error.what();
    }
  });
  return failure.empty() ? nullptr : failure.c_str();
}

}  // namespace kjit_launcher

// Ends the source. kjit_launch returns null, or what went wrong.
#define KJIT_LAUNCHER(types, ...)                                                                  \
  extern "C" __attribute__((visibility("default"))) const char* kjit_launch(void** kjit_arguments, \
                                                                            void* kjit_queue) {    \
    return kjit_launcher::launch(                                                                  \
        static_cast<void(*) types>(nullptr),                                                       \
        [](auto&... kjit_values) -> decltype(__VA_ARGS__(kjit_values...)) {                        \
          return __VA_ARGS__(kjit_values...);                                                      \
        },                                                                                         \
        [](auto&... kjit_values) { return __VA_ARGS__(kjit_values...); }, kjit_arguments,          \
        kjit_queue);                                                                               \
  }
