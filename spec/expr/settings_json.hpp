#pragma once

#include "base/json.hpp"
#include "kjit/spec/value.hpp"

namespace kjit::spec {

Json to_json(const Settings& settings);
Settings settings_from_json(const Json& object);

}  // namespace kjit::spec
