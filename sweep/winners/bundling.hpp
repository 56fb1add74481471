#pragma once

#include <string>

#include "op/bundle.hpp"
#include "sweep/compile/loaded_sweep.hpp"
#include "sweep/winners/catalog_builder.hpp"

namespace kjit::sweep {

// Throws at what only `force` puts in a bundle: an unchecked winner, or CPU times.
void require_fit_to_ship(const op::Catalog& catalog);

// Throws if a winner needs more than a bundle can hold. The sweep's path must be absolute.
op::BundlePart make_bundle_part(Client& client, const LoadedSweep& sweep, BuiltCatalog built,
                                std::string untuned_loss);

}  // namespace kjit::sweep
