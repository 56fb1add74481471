#pragma once

// The C++ library for device code, from libcu++. It takes about a second to read, so a program gets
// it only if it uses more than the few names in rtc/kjit. It replaces those.
#define KJIT_HAS_CUDA_STD

#include <cuda/std/array>
#include <cuda/std/bit>
#include <cuda/std/cmath>
#include <cuda/std/cstddef>
#include <cuda/std/cstdint>
#include <cuda/std/functional>
#include <cuda/std/limits>
#include <cuda/std/tuple>
#include <cuda/std/type_traits>
#include <cuda/std/utility>
#if __has_include(<cuda/std/__algorithm/clamp.h>)
#include <cuda/std/__algorithm/clamp.h>
#endif
#if __has_include(<cuda/std/concepts>)
#include <cuda/std/concepts>
#endif
#if __has_include(<cuda/std/iterator>)
#include <cuda/std/iterator>
#endif
#if __has_include(<cuda/std/numbers>)
#include <cuda/std/numbers>
#endif
#if __has_include(<cuda/std/numeric>)
#include <cuda/std/numeric>
#endif
#if __has_include(<cuda/std/optional>)
#include <cuda/std/optional>
#endif
#if __has_include(<cuda/std/span>)
#include <cuda/std/span>
#endif
#if __has_include(<cuda/std/variant>)
#include <cuda/std/variant>
#endif
#if __has_include(<cuda/std/__algorithm/max.h>)
#include <cuda/std/__algorithm/max.h>
#include <cuda/std/__algorithm/min.h>
#endif

namespace std {

using namespace ::cuda::std;

// Programs specialise this, so it has to be in std itself. The host's library knows no other types.
template <class Type>
struct numeric_limits : ::cuda::std::numeric_limits<Type> {
  static_assert(is_arithmetic_v<Type>, "numeric_limits is not specialised for this type");
};

}  // namespace std
