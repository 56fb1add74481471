#pragma once

#include <cstdint>
#include <string>

#include "kjit/sweep.hpp"

namespace kjit::cluster {

// Times the finalists of each unconfirmed problem together, which gives the problem its verdict. If
// that cannot be done, the problem stays unconfirmed, and a warning says why.
void confirm(sweep::SweepResult& merged, const sweep::ShardOrigin& origin, std::uint32_t device,
             sweep::Observer& observer);

// Adds that warning, if any problem is unconfirmed.
void warn_of_unconfirmed(sweep::SweepResult& merged, const std::string& reason);

}  // namespace kjit::cluster
