#pragma once

#include "kjit/thin_client.hpp"
#include "op/winner.hpp"

// A winner as a row of the measurements, in the form of any release.
namespace kjit::sweep {

inline constexpr const char* winner_status = "kjit:best";

Measurement to_row(const op::Winner& winner);
op::Winner winner_from_row(const Measurement& row);

// Whether its sweep file was in this folder, which must be a real path.
bool is_of_project(const op::Winner& winner, const std::string& project);

// Whether a step, compiled again, has the machine code that its row records.
bool has_recorded_code(Cache cache, const Code& code, const Kernel& kernel);

}  // namespace kjit::sweep
