#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "kjit/buffer_types.hpp"

// NumPy's .npy files: little-endian, in C order. These throw on anything else, naming the file.
namespace kjit::sweep {

// Reads only the header.
std::uint64_t count_npy(const std::string& path);

// The elements as `type`. Floats are rounded, and integers must fit. NumPy has no bf16 or fp8, so
// an array of opaque elements of the right size is taken as it is.
std::string decode_npy(std::string_view contents, ElementType type);
// The same for the contents of the file at `path`, which errors name.
std::string decode_npy_file(const std::string& path, std::string_view contents, ElementType type);

}  // namespace kjit::sweep
