#include "client/spec/npy.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "client/expr/elements.hpp"
#include "client/spec/limits.hpp"
#include "kjit/numbers.hpp"
#include "kjit/sweep/value.hpp"

namespace kjit::sweep {
namespace {

constexpr std::size_t max_preamble_bytes = 12;  // the magic, the version and the header's length

struct Header {
  char kind = 0;  // f, i, u, b or V
  std::size_t item_bytes = 0;
  std::uint64_t count = 1;
  std::size_t data_offset = 0;
};

template <class T>
T load(std::string_view bytes) {
  T value{};
  std::memcpy(static_cast<void*>(&value), bytes.data(), std::min(sizeof value, bytes.size()));
  return value;
}

// The header is a Python dict. This gives the text between `open` and `close` after a key.
std::string_view field(std::string_view dict, std::string_view key, char open, char close) {
  const std::size_t at = dict.find(concat("'", key, "':"));
  const std::size_t begin =
      at == std::string_view::npos ? at : dict.find(open, at + key.size() + 2);
  const std::size_t end = begin == std::string_view::npos ? begin : dict.find(close, begin + 1);
  if (end == std::string_view::npos) reject(concat("its header has no ", key));
  return trim(dict.substr(begin + 1, end - begin - 1));
}

Header parse_header(std::string_view contents) {
  if (!contents.starts_with("\x93NUMPY") || contents.size() < max_preamble_bytes)
    reject("it is not a .npy file");
  const std::size_t length_bytes = contents[6] == 1 ? 2 : 4;
  const auto length = load<std::uint32_t>(contents.substr(8, length_bytes));
  if (length > max_npy_header_bytes)
    reject(concat("its header may have at most ", max_npy_header_bytes, " bytes"));
  const std::string_view dict = contents.substr(8 + length_bytes, length);

  const std::string_view type = field(dict, "descr", '\'', '\'');
  if (type.size() != 3 || !contains("fiubV", type.substr(1, 1)) ||
      !contains("1248", type.substr(2)) || type.substr(1) == "f1") {
    reject(concat("its elements, '", type, "', are not plain numbers"));
  }
  if (type[0] == '>') reject("it is big-endian");
  Header header{type[1], static_cast<std::size_t>(type[2] - '0'), 1, 8 + length_bytes + length};

  int long_axes = 0;
  for (const std::string& piece : split(field(dict, "shape", '(', ')'), ',')) {
    const std::string_view digits = trim(piece);
    std::uint64_t size = 0;
    std::from_chars(digits.begin(), digits.end(), size);
    if (size == 0 || __builtin_mul_overflow(header.count, size, &header.count))
      reject("its shape is empty or too large");
    long_axes += static_cast<int>(size > 1);
  }
  if (long_axes > 1 && field(dict, "fortran_order", ':', ',') != "False") {
    reject("it is in Fortran order; save numpy.ascontiguousarray of it");
  }
  return header;
}

// Opaque bytes make elements of any size.
Header regrouped(Header header, ElementType type) {
  if (header.kind == 'V' && header.item_bytes == 1 && header.count % size_of(type) == 0) {
    header.item_bytes = size_of(type);
    header.count /= size_of(type);
  }
  return header;
}

void require_size(const Header& header, std::uint64_t file_bytes) {
  if (file_bytes < header.data_offset ||
      (file_bytes - header.data_offset) / header.item_bytes != header.count) {
    reject("its size does not match its shape");
  }
}

Value read_element(const Header& header, std::string_view bytes) {
  if (header.kind == 'f') {
    if (bytes.size() == 2) return {double{static_cast<float>(load<f16>(bytes))}};
    return {bytes.size() == 4 ? load<float>(bytes) : load<double>(bytes)};
  }
  const auto unused_bits = 64 - 8 * bytes.size();
  const auto whole = load<std::int64_t>(bytes);
  if (header.kind == 'i') return {whole << unused_bits >> unused_bits};
  return whole >= 0 ? Value{whole} : Value{static_cast<double>(load<std::uint64_t>(bytes))};
}

template <class Work>
auto with_path_in_errors(const std::string& path, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    reject(concat("cannot use ", path, ": ", error.what()));
  }
}

}  // namespace

std::uint64_t count_npy(const std::string& path, ElementType type) {
  return with_path_in_errors(path, [&] {
    const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string start(max_preamble_bytes + max_npy_header_bytes, '\0');
    const ssize_t count = file ? ::read(file.get(), start.data(), start.size()) : -1;
    if (count < 0) throw_errno("cannot read it");
    const Header header = regrouped(parse_header(start.substr(0, count)), type);
    require_size(header, ::lseek(file.get(), 0, SEEK_END));
    return header.count;
  });
}

std::string decode_npy(std::string_view contents, ElementType type) {
  const Header header = regrouped(parse_header(contents), type);
  require_size(header, contents.size());
  const std::string_view data = contents.substr(header.data_offset);
  const bool same_size = header.item_bytes == size_of(type);
  if (same_size && (header.kind == 'V' ||
                    header.kind + std::to_string(8 * header.item_bytes) == to_string(type))) {
    return std::string(data.substr(0, header.count * header.item_bytes));
  }
  if (same_size && header.kind == 'u' && is_floating(type)) {
    reject(
        "it is unclear whether it holds numbers or bit patterns; save floats, or a view of the "
        "void type");
  }
  if (header.kind == 'V')
    reject(concat("its elements have ", header.item_bytes, " bytes, unlike ", to_string(type)));
  std::string converted;
  converted.reserve(header.count * size_of(type));
  for (std::uint64_t i = 0; i < header.count; ++i) {
    converted += encode_element(
        type, read_element(header, data.substr(i * header.item_bytes, header.item_bytes)));
  }
  return converted;
}

std::string decode_npy_file(const std::string& path, std::string_view contents, ElementType type) {
  return with_path_in_errors(path, [&] { return decode_npy(contents, type); });
}

std::string encode_npy(std::string_view data, std::optional<ElementType> type,
                       const std::vector<std::int64_t>& shape) {
  const std::size_t item_bytes = type ? size_of(*type) : 1;
  const std::string_view name = type ? to_string(*type) : "";
  const bool numpy_has_it = type && name.substr(1) == std::to_string(8 * item_bytes);
  std::string dict = concat("{'descr': '<", numpy_has_it ? name.substr(0, 1) : "V", item_bytes,
                            "', 'fortran_order': False, 'shape': (", join(shape, ", "), ",), }");
  dict.append(63 - (dict.size() + 10) % 64, ' ');  // the data starts at a multiple of 64 bytes
  dict += '\n';
  return concat(std::string_view("\x93NUMPY\x01\x00", 8),
                encode_element(ElementType::u16, {std::ssize(dict)}), dict, data);
}

}  // namespace kjit::sweep
