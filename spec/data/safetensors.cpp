#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "spec/data/archives.hpp"
#include "spec/expr/elements.hpp"

// A .safetensors file has the length of its index, the index as JSON, and then the data.
namespace kjit::spec {
namespace {

constexpr std::uint64_t max_index_bytes = 100'000'000;  // as in the format's own library

StoredTensor open_entry(const BinaryFile& file, std::uint64_t data_offset,
                        const nlohmann::json& entry) try {
  const std::string dtype = entry.at("dtype");
  const std::optional<ElementType> type =
      parse_element_type(dtype == "BOOL" ? "u8" : replace_all(dtype, "_", ""));
  if (!type) reject("its type, {}, is not one of kjit's", dtype);
  const auto [begin, end] = entry.at("data_offsets").get<std::pair<std::uint64_t, std::uint64_t>>();
  if (begin > end || end > file.size() - data_offset) reject("it is cut short");
  StoredTensor tensor{.type = type,
                      .item_bytes = size_of(*type),
                      .shape = entry.at("shape"),
                      .read = file.reader_from(data_offset + begin)};
  tensor.require_bytes(end - begin);
  return tensor;
} catch (const nlohmann::json::exception&) {
  reject("its index is damaged");
}

}  // namespace

Archive open_safetensors(const BinaryFile& file) {
  const auto index_bytes = little_endian<std::uint64_t>(file.read(0, 8), 0);
  if (index_bytes > max_index_bytes || index_bytes > file.size() - 8)
    reject("it is not a .safetensors file, or is cut short");
  const auto index = std::make_shared<nlohmann::json>(
      nlohmann::json::parse(file.read(8, index_bytes), nullptr, false));
  if (!index->is_object()) reject("its index is damaged");
  Archive archive;
  for (const auto& item : index->items()) {
    archive[item.key()] = [file, index_bytes, index, entry = &item.value()] {
      return open_entry(file, 8 + index_bytes, *entry);
    };
  }
  archive.erase("__metadata__");
  return archive;
}

}  // namespace kjit::spec
