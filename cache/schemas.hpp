#pragma once

#include "cache/database.hpp"

namespace kjit::cache {

extern const Schema binaries_schema;
extern const Schema measurements_schema;

}  // namespace kjit::cache
