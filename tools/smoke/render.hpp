#pragma once

#include <string>

#include "tools/report/terminal.hpp"
#include "tools/smoke/smoke.hpp"

namespace kjit::smoke {

// Each ends in the line "SUMMARY: key=value ...", whose values have no spaces.
std::string render_text(const Findings& findings, const report::Style& style);
std::string render_markdown(const Findings& findings);

std::string render_json(const Findings& findings);

}  // namespace kjit::smoke
