#include "spec/expr/settings_json.hpp"

#include "base/reject.hpp"

namespace kjit::spec {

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

}  // namespace kjit::spec
