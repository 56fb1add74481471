#pragma once

#include <string>

namespace kjit::backends::host {

// The model of the first processor in the text of /proc/cpuinfo. Stored results go by this name, so
// different models must not share one.
std::string cpu_name(const std::string& cpuinfo);

}  // namespace kjit::backends::host
