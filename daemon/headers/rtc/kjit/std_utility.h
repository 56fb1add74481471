#pragma once

#include <kjit/std_c.h>
#include <kjit/std_type_traits.h>

// From <utility>, <algorithm>, <array> and <iterator>.
namespace std {

#ifdef __HIP__  // NVRTC has these two built in.
template <class Type>
__device__ constexpr remove_reference_t<Type>&& move(Type&& value) noexcept {
  return static_cast<remove_reference_t<Type>&&>(value);
}
template <class Type>
__device__ constexpr Type&& forward(remove_reference_t<Type>& value) noexcept {
  return static_cast<Type&&>(value);
}
#endif

template <class Type>
__device__ constexpr void swap(Type& first, Type& second) {
  Type held = static_cast<Type&&>(first);
  first = static_cast<Type&&>(second);
  second = static_cast<Type&&>(held);
}

template <class Type>
__device__ constexpr const Type& min(const Type& first, const Type& second) {
  return second < first ? second : first;
}
template <class Type>
__device__ constexpr const Type& max(const Type& first, const Type& second) {
  return first < second ? second : first;
}
template <class Type>
__device__ constexpr const Type& clamp(const Type& value, const Type& low, const Type& high) {
  return std::min(std::max(value, low), high);
}

template <class Type, size_t Size>
struct array {
  using value_type = Type;
  __device__ constexpr size_t size() const { return Size; }
  __device__ constexpr Type& operator[](size_t index) { return items[index]; }
  __device__ constexpr const Type& operator[](size_t index) const { return items[index]; }
  __device__ constexpr Type* data() { return items; }
  __device__ constexpr const Type* data() const { return items; }
  __device__ constexpr Type* begin() { return items; }
  __device__ constexpr const Type* begin() const { return items; }
  __device__ constexpr Type* end() { return items + Size; }
  __device__ constexpr const Type* end() const { return items + Size; }
  Type items[Size];
};

namespace kjit_traits {

// The CUB of early CUDA 12 releases takes this from the host's library.
template <class Iterator>
struct iterator_traits {
  using value_type = typename Iterator::value_type;
  using difference_type = typename Iterator::difference_type;
};
template <class Type>
struct iterator_traits<Type*> {
  using value_type = remove_cv_t<Type>;
  using difference_type = ptrdiff_t;
};

}  // namespace kjit_traits

template <class Type, Type... Values>
struct integer_sequence {
  __device__ static constexpr size_t size() { return sizeof...(Values); }
};
template <size_t... Values>
using index_sequence = integer_sequence<size_t, Values...>;

template <class Type, size_t Left, Type... Values>
struct kjit_count_up : kjit_count_up<Type, Left - 1, static_cast<Type>(Left - 1), Values...> {};
template <class Type, Type... Values>
struct kjit_count_up<Type, 0, Values...> : type_identity<integer_sequence<Type, Values...>> {};

template <class Type, Type Count>
using make_integer_sequence = typename kjit_count_up<Type, Count>::type;
template <size_t Count>
using make_index_sequence = make_integer_sequence<size_t, Count>;

}  // namespace std
