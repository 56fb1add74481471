#pragma once

// As torch.h, with the real definitions of the types that kernels use.
#include <kjit/torch.h>

#if __has_include(<torch/headeronly/util/Half.h>)
#include <torch/headeronly/util/BFloat16.h>
#include <torch/headeronly/util/Float8_e4m3fn.h>
#include <torch/headeronly/util/Float8_e4m3fnuz.h>
#include <torch/headeronly/util/Float8_e5m2.h>
#include <torch/headeronly/util/Float8_e5m2fnuz.h>
#include <torch/headeronly/util/Half.h>
#else
#include <c10/util/BFloat16.h>
#include <c10/util/Float8_e4m3fn.h>
#include <c10/util/Float8_e4m3fnuz.h>
#include <c10/util/Float8_e5m2.h>
#include <c10/util/Float8_e5m2fnuz.h>
#include <c10/util/Half.h>
#endif

// The accessors name these, but use them only in host code.
namespace c10 {
template <class>
class ArrayRef;
template <class>
class HeaderOnlyArrayRef;
using IntArrayRef = ArrayRef<int64_t>;
}  // namespace c10
namespace torch::headeronly {
using IntHeaderOnlyArrayRef = c10::HeaderOnlyArrayRef<int64_t>;
}

#if !defined(TORCH_STABLE_ONLY) && !defined(TORCH_TARGET_VERSION)
#include <ATen/core/TensorAccessor.h>
#endif
