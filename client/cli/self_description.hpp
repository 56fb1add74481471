#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <utility>

// Commands that write out the declared commands and options, so that neither can drift from --help.
namespace kjit::cli {

using Action = std::pair<const CLI::App*, std::function<int()>>;

Action declare_completions(CLI::App& app);
Action declare_man_pages(CLI::App& app);  // for the build; not listed in --help

}  // namespace kjit::cli
