#pragma once

#include <optional>

#include "kjit/sweep/results.hpp"
#include "spec/plan/configuration.hpp"

namespace kjit::sweep {

// The peak for the wider floating-point type of the configuration's two largest inputs, or for i8
// if both have that type. An f32 or f64 kernel is held against the tensor cores only if it beats
// the ordinary units. There is none for a GPU that kjit does not know.
std::optional<ArithmeticPeak> arithmetic_peak(const DeviceInfo& device,
                                              const spec::Configuration& configuration,
                                              double measured_tflop_per_s);

}  // namespace kjit::sweep
