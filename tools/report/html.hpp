#pragma once

#include <string>

#include "kjit/sweep/results.hpp"

namespace kjit::report {

// One file that needs no network: the page in page/, with the results inside it.
std::string render_html(const sweep::SweepResult& sweep);

}  // namespace kjit::report
