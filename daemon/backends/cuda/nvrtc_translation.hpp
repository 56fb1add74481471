#pragma once

#include <string>
#include <string_view>

// Makes NVRTC read the user's files as nvcc would. Lines keep their numbers.
namespace kjit::backends::cuda {

// nvcc defines __GNUC__ and __NVCC__, but the toolkit's headers fail under NVRTC if those are
// defined. So the user's files get them in lower case, which kjit/gnu.h defines.
std::string with_nvcc_macros(std::string text);

// nvcc lets device code read `const float b = 1 / a;` at namespace scope. NVRTC needs constexpr.
std::string with_constexpr_floats(std::string text);

// NVRTC ignores an attribute after a struct's closing brace, so this moves it to follow `struct`.
std::string with_leading_attributes(std::string text);

// Under NVRTC, CUTLASS imitates CUtensorMap with the alignment that it had before CUDA 13.
std::string with_real_tensor_maps(std::string text);

// nvcc takes `__host__ __device__` on a variable, as PyTorch's macro may put it there. NVRTC does
// not.
std::string without_host_in_macros(std::string text);

// NVRTC ignores some attributes that change a type's layout, and only warns.
std::string with_ignored_layouts_as_errors(std::string_view log);

}  // namespace kjit::backends::cuda
