#pragma once

// Shared by the kernels in builtins.cu and the code that launches them.
namespace kjit::builtin {

// As kjit::ElementType and kjit::FillKind.
enum Type : int {
  f64,
  f32,
  f16,
  bf16,
  f8e4m3,
  f8e5m2,
  f8e4m3fnuz,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64
};
enum Distribution : int { constant, uniform, normal, randint, bits };

struct Elements {
  void* data;
  unsigned long long count;
  Type type;
  int size;
};

struct Copy {
  void* to;
  const void* from;
  unsigned long long bytes;
};

// Starts as zeros, and only ever grows.
struct Tally {
  unsigned long long count;
  unsigned long long first_inverted;  // ~index, so that the largest is the first
  unsigned long long max_error_bits;  // of a double; these order as the numbers do
  unsigned long long not_finite;
};

}  // namespace kjit::builtin
