#pragma once

#include "base/json.hpp"
#include "kjit/spec/value.hpp"

namespace kjit::sweep {

Json to_json(const Settings& settings);
Settings settings_from_json(const Json& object);

}  // namespace kjit::sweep
