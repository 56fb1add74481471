#pragma once

#include "kjit/sweep.hpp"
#include "runtime/vendor_api.hpp"
#include "spec/file/spec.hpp"

namespace kjit::sweep {

// Waits until no other process is tuning this sweep, and keeps them out while the result lives.
runtime::Owned lock_tuning(const spec::SweepSpec& spec, const Cancellation* cancellation);

}  // namespace kjit::sweep
