#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spec/data/stored_tensor.hpp"

// NumPy's .npy format.
namespace kjit::spec {

inline constexpr std::size_t max_npy_header_bytes = 10'000;  // as in NumPy

// Reads the header of a file of this size. Throws unless it has little-endian numbers or opaque
// elements, which is how NumPy saves bf16 and most 8-bit floats.
StoredTensor open_npy(ReadBytes read, std::uint64_t file_bytes);

// The elements of a whole file, as `type`.
std::string decode_npy(std::string_view contents, ElementType type);

// A file that `decode_npy` reads as these bytes. With no type, they are plain bytes.
std::string encode_npy(std::string_view data, std::optional<ElementType> type,
                       const std::vector<std::int64_t>& shape);

}  // namespace kjit::spec
