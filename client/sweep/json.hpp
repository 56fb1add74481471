#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "kjit/device_types.hpp"

namespace kjit::sweep {

using Json = nlohmann::ordered_json;

Json to_json(const DeviceInfo& device);

// Bytes that are not UTF-8, as a compiler's log may hold, are replaced. An indent of -1 is one
// line.
std::string to_text(const Json& json, int indent);

}  // namespace kjit::sweep
