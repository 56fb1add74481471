#include "client/src/winner.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace kjit {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NamedValue, name, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Variant, entry, defines)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Dim3, x, y, z)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Geometry, grid, block, shared_bytes, cluster)

namespace detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Winner::Step, source, library, variant, flags, include_dirs,
                                   fingerprint, geometry)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Winner, key, arch, cache, overall, checked, params, setup, steps)

std::string to_details(const Winner& winner) {
  return nlohmann::json(winner).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Winner winner_from_details(const std::string& details) try {
  return nlohmann::json::parse(details).get<Winner>();
} catch (const nlohmann::json::exception& error) {
  throw Error(ErrorCode::storage, concat("a stored winner cannot be read: ", error.what()));
}

}  // namespace detail
}  // namespace kjit
