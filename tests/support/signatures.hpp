#pragma once

#include <gtest/gtest.h>

#include <type_traits>

// Holds a function table against a vendor's header.
namespace kjit::test {

template <class Ours, class Theirs>
constexpr bool passes_alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using OurTarget = std::remove_cv_t<std::remove_pointer_t<Ours>>;
    using TheirTarget = std::remove_cv_t<std::remove_pointer_t<Theirs>>;
    // A handle or a struct is opaque here; the tests compare the structs' layouts themselves.
    if constexpr (std::is_scalar_v<OurTarget> && std::is_scalar_v<TheirTarget>) {
      return passes_alike<OurTarget, TheirTarget>();
    } else {
      return std::is_class_v<OurTarget> == std::is_class_v<TheirTarget> ||
             std::is_void_v<OurTarget> || std::is_void_v<TheirTarget>;
    }
  } else {
    return sizeof(Ours) == sizeof(Theirs) &&
           std::is_pointer_v<Ours> ==
               std::is_pointer_v<Theirs> &&  // NOLINT(bugprone-sizeof-expression)
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool same_call(OurResult (* /*ours*/)(Ours...), TheirResult (* /*theirs*/)(Theirs...)) {
  if constexpr (sizeof...(Ours) == sizeof...(Theirs)) {
    return passes_alike<OurResult, TheirResult>() && (passes_alike<Ours, Theirs>() && ...);
  } else {
    return false;
  }
}

}  // namespace kjit::test

#define KJIT_SPELLING(name) #name

// The header may turn `function` into a versioned symbol, and that is the one the table must load.
// It counts into `checked`, so that a test can tell that it has left no function out.
#define KJIT_EXPECT_CALL_IS(call, function)                                 \
  static_assert(same_call(static_cast<decltype(call)::Signature*>(nullptr), \
                          static_cast<decltype(&function)>(nullptr)));      \
  ++checked;                                                                \
  EXPECT_EQ((call).symbol(), KJIT_SPELLING(function))

#define KJIT_SAME_VALUE(ours, theirs) \
  static_assert(static_cast<long long>(ours) == static_cast<long long>(theirs))

#define KJIT_SAME_OFFSET(Ours, our_member, Theirs, their_member) \
  static_assert(offsetof(Ours, our_member) == offsetof(Theirs, their_member))
