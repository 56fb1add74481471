#pragma once

#include <string>

#include "op/bundle.hpp"
#include "op/dispatcher.hpp"

namespace kjit::op {

// Gives each device the parts of the bundle that were tuned on its model.
WinnerSource winners_in(Bundle bundle, const std::string& name, const LoadOptions& options);

}  // namespace kjit::op
