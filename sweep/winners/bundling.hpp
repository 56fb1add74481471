#pragma once

#include <string>

#include "op/bundle.hpp"
#include "sweep/compile/loaded_sweep.hpp"
#include "sweep/winners/catalog_builder.hpp"

namespace kjit::sweep {

// Throws if a winner needs more than a bundle can hold. Without `force`, it also throws at an
// unchecked winner, or CPU times. The sweep's path must be absolute.
op::BundlePart make_bundle_part(Client& client, const LoadedSweep& sweep, BuiltCatalog built,
                                bool force, std::string untuned_loss);

}  // namespace kjit::sweep
