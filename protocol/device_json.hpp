#pragma once

#include "base/json.hpp"
#include "kjit/device_types.hpp"

// A device, as results and bundles store it.
namespace kjit {

Json to_json(const DeviceInfo& device);
DeviceInfo device_from_json(const Json& object);

}  // namespace kjit
