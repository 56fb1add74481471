#pragma once

// As torch.h, with imitations of at::Half and at::BFloat16 for a machine without PyTorch. They have
// the real ones' layout, and round as they do: each operation is done in float.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <kjit/torch.h>

#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_WARP_SIZE 32
#define C10_LAUNCH_BOUNDS_1 __launch_bounds__
#define C10_LAUNCH_BOUNDS_2 __launch_bounds__
#define CUDA_KERNEL_ASSERT assert

#define KJIT_TORCH_OPERATOR(Type, op)                                                 \
  friend __device__ Type operator op(Type a, Type b) { return float(a) op float(b); } \
  friend __device__ Type& operator op##=(Type& a, Type b) { return a = a op b; }      \
  KJIT_TORCH_MIXED(Type, op, float, float)                                            \
  KJIT_TORCH_MIXED(Type, op, double, double)                                          \
  KJIT_TORCH_MIXED(Type, op, int, Type)                                               \
  KJIT_TORCH_MIXED(Type, op, int64_t, Type)
#define KJIT_TORCH_MIXED(Type, op, Other, Result)                                          \
  friend __device__ Result operator op(Type a, Other b) { return Result(a) op Result(b); } \
  friend __device__ Result operator op(Other a, Type b) { return Result(a) op Result(b); }

#define KJIT_TORCH_NUMBER(Type, Native, to_native, to_float)                        \
  struct Type {                                                                     \
    uint16_t x;                                                                     \
    Type() = default;                                                               \
    __device__ Type(float value) : Type(to_native(value), 0) {}                     \
    __device__ Type(const Native& value, int = 0) { memcpy(&x, &value, sizeof x); } \
    __device__ explicit operator Native() const {                                   \
      Native value;                                                                 \
      memcpy(&value, &x, sizeof x);                                                 \
      return value;                                                                 \
    }                                                                               \
    __device__ operator float() const { return to_float(operator Native()); }       \
    friend __device__ Type operator-(Type a) { return -float(a); }                  \
    KJIT_TORCH_OPERATOR(Type, +)                                                    \
    KJIT_TORCH_OPERATOR(Type, -)                                                    \
    KJIT_TORCH_OPERATOR(Type, *)                                                    \
    KJIT_TORCH_OPERATOR(Type, /)                                                    \
  }

namespace c10 {
KJIT_TORCH_NUMBER(Half, __half, __float2half, __half2float);
KJIT_TORCH_NUMBER(BFloat16, __nv_bfloat16, __float2bfloat16, __bfloat162float);
}  // namespace c10
