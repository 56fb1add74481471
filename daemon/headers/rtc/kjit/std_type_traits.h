#pragma once

// hipRTC declares a few of these in std itself, and which few changes between releases. Behind a
// using-directive, ours are found only where it has none.
namespace std {
namespace kjit_traits {

template <class Type, Type Value>
struct integral_constant {
  using value_type = Type;
  using type = integral_constant;
  static constexpr Type value = Value;
  __device__ constexpr operator Type() const { return Value; }
  __device__ constexpr Type operator()() const { return Value; }
};

}  // namespace kjit_traits
using namespace kjit_traits;
namespace kjit_traits {

template <bool Value>
using bool_constant = std::integral_constant<bool, Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <class...>
using void_t = void;

template <bool, class Type = void>
struct enable_if {};
template <class Type>
struct enable_if<true, Type> {
  using type = Type;
};
template <bool Condition, class Type = void>
using enable_if_t = typename enable_if<Condition, Type>::type;

template <class Type>
struct type_identity {
  using type = Type;
};
template <bool, class Then, class Else>
struct conditional : type_identity<Then> {};
template <class Then, class Else>
struct conditional<false, Then, Else> : type_identity<Else> {};
template <bool Condition, class Then, class Else>
using conditional_t = typename conditional<Condition, Then, Else>::type;

template <class Type>
__device__ Type&& declval() noexcept;

// Defines name<Type> as `result`, and name_t.
#define KJIT_TRANSFORM(name, ...)              \
  template <class Type>                        \
  struct name : type_identity<__VA_ARGS__> {}; \
  template <class Type>                        \
  using name##_t = typename name<Type>::type
#define KJIT_STRIP(name, pattern) \
  template <class Type>           \
  struct name<pattern> : type_identity<Type> {}

KJIT_TRANSFORM(remove_const, Type);
KJIT_STRIP(remove_const, const Type);
KJIT_TRANSFORM(remove_volatile, Type);
KJIT_STRIP(remove_volatile, volatile Type);
KJIT_TRANSFORM(remove_reference, Type);
KJIT_STRIP(remove_reference, Type&);
KJIT_STRIP(remove_reference, Type&&);
KJIT_TRANSFORM(remove_pointer, Type);
KJIT_STRIP(remove_pointer, Type*);
KJIT_STRIP(remove_pointer, Type* const);
KJIT_TRANSFORM(remove_cv, remove_const_t<remove_volatile_t<Type>>);
KJIT_TRANSFORM(remove_cvref, remove_cv_t<remove_reference_t<Type>>);
KJIT_TRANSFORM(add_const, const Type);
KJIT_TRANSFORM(add_pointer, remove_reference_t<Type>*);
KJIT_TRANSFORM(underlying_type, __underlying_type(Type));

template <class Type>
__device__ Type passed_by_value(Type);
KJIT_TRANSFORM(decay, decltype(passed_by_value(declval<Type>())));

template <class Type, class One, class Two, class Four, class Eight>
using of_same_size = conditional_t<
    sizeof(Type) == 1, One,
    conditional_t<sizeof(Type) == 2, Two, conditional_t<sizeof(Type) == 4, Four, Eight>>>;
KJIT_TRANSFORM(make_signed, of_same_size<Type, int8_t, int16_t, int32_t, int64_t>);
KJIT_TRANSFORM(make_unsigned, of_same_size<Type, uint8_t, uint16_t, uint32_t, uint64_t>);

template <class First, class... Rest>
struct common_type : decay<First> {};
template <class First, class Second, class... Rest>
struct common_type<First, Second, Rest...>
    : common_type<decltype(true ? declval<First>() : declval<Second>()), Rest...> {};
template <class... Types>
using common_type_t = typename common_type<Types...>::type;

template <class, class>
inline constexpr bool is_same_v = false;
template <class Type>
inline constexpr bool is_same_v<Type, Type> = true;
template <class First, class Second>
struct is_same : bool_constant<is_same_v<First, Second>> {};

template <class Base, class Derived>
inline constexpr bool is_base_of_v = __is_base_of(Base, Derived);
template <class Base, class Derived>
struct is_base_of : bool_constant<is_base_of_v<Base, Derived>> {};

template <class From, class To>
inline constexpr bool is_convertible_v = __is_convertible_to(From, To);
template <class From, class To>
struct is_convertible : bool_constant<is_convertible_v<From, To>> {};

template <class Type, class... Types>
inline constexpr bool is_one_of = (is_same_v<remove_cv_t<Type>, Types> || ...);

// Defines name_v<Type> as `condition`, and name<Type>.
#define KJIT_PREDICATE(name, ...)                 \
  template <class Type>                           \
  inline constexpr bool name##_v = (__VA_ARGS__); \
  template <class Type>                           \
  struct name : bool_constant<name##_v<Type>> {}

KJIT_PREDICATE(is_void, is_one_of<Type, void>);
KJIT_PREDICATE(is_floating_point, is_one_of<Type, float, double, long double>);
// A plain char is unsigned where the host is aarch64.
KJIT_PREDICATE(is_unsigned, (is_one_of<Type, char> && '\377' > 0) ||
                                is_one_of<Type, bool, unsigned char, unsigned short, unsigned,
                                          unsigned long, unsigned long long>);
KJIT_PREDICATE(is_signed, (is_one_of<Type, char> && '\377' < 0) || is_floating_point_v<Type> ||
                              is_one_of<Type, signed char, short, int, long, long long>);
KJIT_PREDICATE(is_arithmetic, is_signed_v<Type> || is_unsigned_v<Type>);
KJIT_PREDICATE(is_integral, is_arithmetic_v<Type> && !is_floating_point_v<Type>);
KJIT_PREDICATE(is_const, !is_same_v<Type, remove_const_t<Type>>);
KJIT_PREDICATE(is_volatile, !is_same_v<Type, remove_volatile_t<Type>>);
KJIT_PREDICATE(is_pointer, !is_same_v<Type, remove_pointer_t<Type>>);
KJIT_PREDICATE(is_reference, !is_same_v<Type, remove_reference_t<Type>>);
KJIT_PREDICATE(is_class, __is_class(Type));
KJIT_PREDICATE(is_empty, __is_empty(Type));
KJIT_PREDICATE(is_enum, __is_enum(Type));
KJIT_PREDICATE(is_standard_layout, __is_standard_layout(Type));
KJIT_PREDICATE(is_trivially_constructible, __is_trivially_constructible(Type));
KJIT_PREDICATE(is_trivially_copyable, __is_trivially_copyable(Type));

#undef KJIT_PREDICATE
#undef KJIT_STRIP
#undef KJIT_TRANSFORM

}  // namespace kjit_traits
}  // namespace std
