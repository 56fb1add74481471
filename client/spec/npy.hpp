#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kjit/buffer_types.hpp"

// NumPy's .npy files: little-endian, in C order. These throw on anything else, naming the file.
namespace kjit::sweep {

// How many elements of `type` the file holds. Reads only the header.
std::uint64_t count_npy(const std::string& path, ElementType type);

// The elements as `type`. Floats are rounded, and integers must fit. NumPy has no bf16 or fp8, so
// an array of opaque elements is taken as it is, if they have the right size or are single bytes.
std::string decode_npy(std::string_view contents, ElementType type);
// The same for the contents of the file at `path`, which errors name.
std::string decode_npy_file(const std::string& path, std::string_view contents, ElementType type);

// A file that `decode_npy` reads as these bytes. With no type, its elements are opaque bytes.
std::string encode_npy(std::string_view data, std::optional<ElementType> type,
                       const std::vector<std::int64_t>& shape);

}  // namespace kjit::sweep
