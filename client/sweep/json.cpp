#include "client/sweep/json.hpp"

#include "base/text.hpp"
#include "client/sweep/limits.hpp"

namespace kjit::sweep {
namespace {

// Copying a value recurses, and so does printing one; adding a member searches all before it. The
// parser's own hook for this takes quadratic time.
void refuse_outsized(std::string_view text) {
  std::vector<std::size_t> members{0};  // outside any bracket, then within each open one
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (c == '\\') ++i;
    if (in_string) continue;
    if ((c == ']' || c == '}') && members.size() > 1) members.pop_back();
    if (c == '[' || c == '{') members.push_back(0);
    if (members.size() > 1 + max_file_nesting)
      reject(concat("JSON may nest at most ", max_file_nesting, " deep"));
    if (c == ':' && ++members.back() > max_object_members)
      reject(concat("a JSON object may have at most ", max_object_members, " members"));
  }
}

}  // namespace

Json to_json(const Settings& settings) {
  Json object = Json::object();
  for (const auto& [name, value] : settings) {
    Json& member = object[name] = value.text();
    if (const auto* flag = value.get_if<bool>()) member = *flag;
    if (const auto* whole = value.get_if<std::int64_t>()) member = *whole;
    if (const auto* real = value.get_if<double>()) member = *real;
  }
  return object;
}

Settings settings_from_json(const Json& object) {
  if (!object.is_object()) reject("expected names with values, not " + object.dump());
  Settings settings;
  for (const auto& [name, member] : object.items()) {
    Value& value = settings.emplace_back(Setting{name, {}}).value;
    if (member.is_boolean()) value.held = member.get<bool>();
    if (member.is_number_integer()) value.held = member.get<std::int64_t>();
    if (member.is_number_float()) value.held = member.get<double>();
    if (member.is_string()) value.held = member.get<std::string>();
  }
  return settings;
}

Json to_json(const DeviceInfo& device) {
  return {{"backend", to_string(device.backend)},
          {"name", device.name},
          {"index", device.index},
          {"arch", device.arch},
          {"uuid", device.uuid},
          {"driver", device.driver},
          {"memory_bytes", device.memory_bytes},
          {"cache_bytes", device.cache_bytes},
          {"multiprocessors", device.multiprocessors},
          {"max_shared_bytes", device.max_shared_bytes},
          {"peak_gb_per_s", device.peak_gb_per_s},
          {"cpu_times", device.backend == Backend::host}};
}

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json parse_json(std::string_view text) try {
  refuse_outsized(text);
  return Json::parse(text);
} catch (const Json::exception& error) {
  const std::string_view message = error.what();
  reject(std::string(message.substr(message.find("] ") + 2)));
}

}  // namespace kjit::sweep
