#pragma once

// Takes the place of a header of PyTorch or pybind11.
#include <kjit/omitted.h>
#include <torch/version.h>

#include <cfloat>
#ifndef __HIP__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

// These appear in constexpr functions that device code calls.
#define TORCH_CHECK(condition, ...) assert(condition)
#define STD_TORCH_CHECK TORCH_CHECK
#define TORCH_INTERNAL_ASSERT TORCH_CHECK

// c10::complex is left out, but other headers name it.
namespace c10 {
template <class>
struct complex;
template <class>
struct is_complex : std::false_type {};
}  // namespace c10
namespace torch::headeronly {
using c10::is_complex;
}
namespace at {
using namespace c10;
}
namespace torch {
using namespace at;
}
namespace pybind11 {}
