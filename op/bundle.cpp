#include "op/bundle.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <cstring>
#include <set>

#include "base/file_kind.hpp"
#include "base/json.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "op/evidence_json.hpp"
#include "protocol/device_json.hpp"
#include "spec/expr/settings_json.hpp"
#include "spec/plan/keys.hpp"

namespace kjit::op {
namespace {

constexpr std::string_view magic = "KJITBNDL";
constexpr std::uint32_t current_format = 2;
constexpr std::size_t checksum_bytes = 32;
constexpr std::size_t max_binary_bytes = std::size_t{1} << 30;

struct Header {
  std::array<char, 8> magic;
  std::uint32_t format;
  std::uint32_t index_bytes;
};

std::string compressed(const std::string& bytes) {
  uLongf size = ::compressBound(bytes.size());
  std::string packed(size, '\0');
  if (::compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                  reinterpret_cast<const Bytef*>(bytes.data()), bytes.size(),
                  Z_BEST_COMPRESSION) != Z_OK)
    throw Error(ErrorCode::out_of_memory, "cannot compress a binary");
  packed.resize(size);
  return packed;
}

std::string decompressed(std::string_view packed, uLongf size) {
  std::string bytes(std::min(size, max_binary_bytes), '\0');
  uLongf written = bytes.size();
  if (::uncompress(reinterpret_cast<Bytef*>(bytes.data()), &written,
                   reinterpret_cast<const Bytef*>(packed.data()), packed.size()) != Z_OK ||
      written != size)
    throw Error(ErrorCode::storage, "a binary in the bundle is damaged");
  return bytes;
}

template <class Info, class Visit>
void for_each_member(Info& info, Visit visit) {
  visit("lowered_name", info.lowered_name);
  visit("machine_code", info.machine_code);
  visit("compiler", info.compiler);
  visit("registers", info.registers);
  visit("stack_bytes", info.stack_bytes);
  visit("spill_bytes", info.spill_bytes);
  visit("shared_bytes", info.shared_bytes);
  visit("max_threads", info.max_threads);
  visit("parameter_bytes", info.parameter_bytes);
}

// Each distinct binary is stored once.
class BinaryArea {
 public:
  Json add(const std::string& binary) {
    Json& place = places_[spec::digest(binary)];
    if (place.is_null()) {
      const std::string packed = compressed(binary);
      place = {
          {"offset", bytes_.size()}, {"stored_bytes", packed.size()}, {"bytes", binary.size()}};
      bytes_ += packed;
    }
    return place;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  std::map<std::string, Json> places_;
};

// Winners with the same code pool their evidence, so only the first of them lists the shapes.
Json write_evidence(const Catalog& catalog, const Winner& winner,
                    std::set<const Coverage*>& listed) {
  Evidence evidence = winner.evidence;
  if (!winner.checked || evidence.machine_code.empty()) return to_json(evidence);
  const Coverage& pooled = catalog.winners.coverage_of(winner, {});
  evidence.shapes.clear();
  if (listed.insert(&pooled).second) evidence.shapes = pooled.evidence().shapes;
  return to_json(evidence);
}

Json write_part(const BundlePart& part, BinaryArea& area) {
  const Catalog& catalog = part.catalog;
  Json object{{"sweep_file", part.sweep_file},     {"texts", part.texts},
              {"device", to_json(catalog.device)}, {"untuned_loss", part.untuned_loss},
              {"constants", catalog.constants},    {"winners", Json::array()},
              {"binaries", Json::object()}};
  std::set<const Coverage*> listed;
  for (const Winner& winner : catalog.winners.all()) {
    object["winners"].push_back({{"shape", to_json(winner.shape)},
                                 {"kernel", winner.kernel},
                                 {"params", to_json(winner.params)},
                                 {"time_us", winner.time_us},
                                 {"checked", winner.checked},
                                 {"serves_other_shapes", winner.serves_other_shapes}});
    if (winner.zeroed) object["winners"].back()["zeroed"] = *winner.zeroed;
    if (!winner.evidence.shapes.empty() || !winner.evidence.machine_code.empty())
      object["winners"].back()["evidence"] = write_evidence(catalog, winner, listed);
  }
  for (const auto& [key, binary] : catalog.binaries) {
    Json& written = object["binaries"][key] = area.add(binary.bytes());
    for_each_member(binary.info,
                    [&](const char* name, const auto& value) { written[name] = value; });
  }
  return object;
}

BundlePart read_part(const Json& object, const std::shared_ptr<const std::string>& file,
                     std::string_view area) {
  BundlePart part{object.at("sweep_file"),
                  object.at("texts"),
                  object.at("untuned_loss"),
                  {nullptr, device_from_json(object.at("device"))}};
  Catalog& catalog = part.catalog;
  catalog.spec = for_launching(
      spec::load_spec(part.texts.at(part.sweep_file), part.sweep_file, {}, &part.texts));
  object.at("constants").get_to(catalog.constants);
  std::vector<Winner> winners;
  for (const Json& winner : object.at("winners")) {
    winners.push_back({.shape = spec::settings_from_json(winner.at("shape")),
                       .kernel = winner.at("kernel"),
                       .params = spec::settings_from_json(winner.at("params")),
                       .time_us = winner.at("time_us"),
                       .checked = winner.at("checked"),
                       .serves_other_shapes = winner.at("serves_other_shapes")});
    if (winner.contains("zeroed"))
      winners.back().zeroed = winner.at("zeroed").get<std::vector<std::string>>();
    if (winner.contains("evidence"))
      winners.back().evidence = evidence_from_json(winner.at("evidence"));
  }
  catalog.winners = WinnerTable(std::move(winners));
  for (const auto& item : object.at("binaries").items()) {
    const Json& stored = item.value();
    Binary& binary = catalog.binaries[item.key()];
    for_each_member(binary.info,
                    [&](const char* name, auto& value) { stored.at(name).get_to(value); });
    const std::string_view packed = area.substr(stored.at("offset"), stored.at("stored_bytes"));
    binary.bytes = [file, packed, size = stored.at("bytes").get<std::size_t>()] {
      return decompressed(packed, size);
    };
  }
  return part;
}

}  // namespace

std::string write_bundle(const Bundle& bundle) {
  BinaryArea area;
  Json parts = Json::array();
  for (const BundlePart& part : bundle.parts) parts.push_back(write_part(part, area));
  const std::string index = dump_json({{"parts", parts}}, -1);
  Header header{{}, current_format, static_cast<std::uint32_t>(index.size())};
  magic.copy(header.magic.data(), magic.size());
  const std::string contents =
      fmt::format("{}{}{}", std::string_view(reinterpret_cast<const char*>(&header), sizeof header),
                  index, area.bytes());
  if (contents.size() + checksum_bytes > max_bundle_bytes)
    reject("the bundle would be over the limit of {}", describe_bytes(max_bundle_bytes));
  return contents + spec::digest(contents);
}

Bundle read_bundle(std::string bytes, const std::string& name) {
  if (!bytes.starts_with(magic))
    reject(name + " is not a kjit bundle; `kjit bundle` makes one from a sweep's results");
  const auto damaged = [&](const std::string& how) {
    return Error(ErrorCode::storage, fmt::format("{} is damaged: {}", name, how));
  };
  if (bytes.size() < sizeof(Header) + checksum_bytes) throw damaged("it is cut short");
  const auto file = std::make_shared<const std::string>(std::move(bytes));
  const std::string_view contents(file->data(), file->size() - checksum_bytes);
  Header header{};
  std::memcpy(&header, contents.data(), sizeof header);
  if (header.format > current_format) {
    throw Error(ErrorCode::version_mismatch,
                fmt::format("{} has format {}, and this kjit reads up to {}; upgrade kjit", name,
                            header.format, current_format));
  }
  if (!file->ends_with(spec::digest(contents))) throw damaged("its checksum does not match");
  try {
    Bundle bundle;
    const std::string_view rest = contents.substr(sizeof header);
    const Json index = parse_json(rest.substr(0, header.index_bytes));
    for (const Json& part : index.at("parts"))
      bundle.parts.push_back(read_part(part, file, rest.substr(header.index_bytes)));
    if (bundle.parts.empty()) reject("it holds no sweep");
    return bundle;
  } catch (const std::exception& error) {
    throw damaged(error.what());
  }
}

}  // namespace kjit::op
