#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "client/sweep/value.hpp"
#include "kjit/device_types.hpp"

namespace kjit::sweep {

using Json = nlohmann::ordered_json;

Json to_json(const DeviceInfo& device);
Json to_json(const Settings& settings);
Settings settings_from_json(const Json& object);

// Throws an `invalid_argument` that says where the text goes wrong, or which limit it is past.
Json parse_json(std::string_view text);

// Bytes that are not UTF-8, as a compiler's log may hold, are replaced. An indent of -1 is one
// line.
std::string to_text(const Json& json, int indent);

}  // namespace kjit::sweep
