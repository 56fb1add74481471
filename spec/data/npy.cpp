#include "spec/data/npy.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cstring>
#include <utility>

#include "base/reject.hpp"
#include "base/text.hpp"
#include "spec/expr/elements.hpp"

namespace kjit::spec {
namespace {

// The header is a Python dict. This gives the text between `open` and `close` after a key.
std::string_view field(std::string_view dict, std::string_view key, char open, char close) {
  const std::size_t at = dict.find(fmt::format("'{}':", key));
  const std::size_t begin =
      at == std::string_view::npos ? at : dict.find(open, at + key.size() + 2);
  const std::size_t end = begin == std::string_view::npos ? begin : dict.find(close, begin + 1);
  if (end == std::string_view::npos) reject("its header has no {}", key);
  return trim(dict.substr(begin + 1, end - begin - 1));
}

StoredTensor with_elements(std::string_view type) {
  if (type.size() != 3 || !contains("fiubV", type.substr(1, 1)) ||
      !contains("1248", type.substr(2)))
    reject("its elements, '{}', are not plain numbers", type);
  if (type[0] == '>') reject("it is big-endian");
  StoredTensor tensor{.item_bytes = static_cast<std::size_t>(type[2] - '0'),
                      .is_plain_bytes = type == "|V1"};
  if (type.substr(1) == "f1") {
    tensor.type = ElementType::f8e5m2;  // the one type of ml_dtypes that calls itself a float
  } else if (type[1] != 'V') {
    tensor.type = parse_element_type(
        fmt::format("{}{}", type[1] == 'b' ? "u" : type.substr(1, 1), 8 * tensor.item_bytes));
  }
  return tensor;
}

}  // namespace

StoredTensor open_npy(ReadBytes read, std::uint64_t file_bytes) {
  const std::string magic = read(8);
  if (!magic.starts_with("\x93NUMPY") || magic.size() < 8) reject("it is not a .npy file");
  const std::string length_bytes = read(magic[6] == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > max_npy_header_bytes)
    reject("its header may have at most {} bytes", max_npy_header_bytes);
  const std::string dict = read(length);

  StoredTensor tensor = with_elements(field(dict, "descr", '\'', '\''));
  for (const std::string& piece : split(field(dict, "shape", '(', ')'), ',')) {
    const std::string_view digits = trim(piece);
    std::from_chars(digits.begin(), digits.end(), tensor.shape.emplace_back());
  }
  tensor.is_fortran_order =
      tensor.shape.size() > 1 && field(dict, "fortran_order", ':', ',') != "False";
  const std::uint64_t data_bytes = file_bytes - magic.size() - length_bytes.size() - dict.size();
  tensor.require_bytes(data_bytes - data_bytes % tensor.item_bytes);
  tensor.read = std::move(read);
  return tensor;
}

std::string decode_npy(std::string_view contents, ElementType type) {
  const ReadBytes read = [rest = contents](std::size_t bytes) mutable {
    std::string piece(rest.substr(0, bytes));
    rest.remove_prefix(piece.size());
    return piece;
  };
  return open_npy(read, contents.size()).decode(type);
}

std::string encode_npy(std::string_view data, std::optional<ElementType> type,
                       const std::vector<std::int64_t>& shape) {
  const std::size_t item_bytes = type ? size_of(*type) : 1;
  const std::string_view name = type ? to_string(*type) : "";
  const bool numpy_has_it = type && name.substr(1) == std::to_string(8 * item_bytes);
  std::string dict = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({},), }}",
                                 type ? "<" : "|", numpy_has_it ? name.substr(0, 1) : "V",
                                 item_bytes, join(shape, ", "));
  dict.append(63 - (dict.size() + 10) % 64, ' ');  // the data starts at a multiple of 64 bytes
  dict += '\n';
  return fmt::format("{}{}{}{}", std::string_view("\x93NUMPY\x01\x00", 8),
                     encode_element(ElementType::u16, {std::ssize(dict)}), dict, data);
}

}  // namespace kjit::spec
