#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <utility>

// Commands that generate shell completions and man pages from the declared options, so that both
// always agree with --help.
namespace kjit::cli {

using Action = std::pair<const CLI::App*, std::function<int()>>;

Action declare_completions(CLI::App& app);
Action declare_man_pages(CLI::App& app);  // for the build; not listed in --help

}  // namespace kjit::cli
