#pragma once

#include <optional>
#include <string>

#include "client/sweep/catalog.hpp"
#include "client/sweep/results.hpp"
#include "client/sweep/scope.hpp"

// Shards compile different configurations, so their results cannot show that they had the same
// headers. Each therefore also compiles one configuration of every kernel, the same for all.
namespace kjit::sweep {

Witnesses find_witnesses(const Planning& planning, Catalog& catalog);

// A kernel that was other code in the one than in the other.
std::optional<std::string> differing_kernel(const Witnesses& some, const Witnesses& others);

}  // namespace kjit::sweep
