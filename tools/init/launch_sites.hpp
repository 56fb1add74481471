#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/init/source_outline.hpp"

namespace kjit::init {

// A launch in host code, `kernel<...><<<grid, block, shared_bytes>>>(...)`, in the terms of a sweep
// file. What cannot be put so is empty.
struct LaunchSite {
  struct Argument {
    std::string as_written;
    std::string expression;
  };

  std::string kernel{};  // without its namespaces
  Signature host{};      // the function that it is in
  std::vector<Argument> templates{};
  std::vector<Argument> arguments{};
  std::vector<std::string> grid{}, block{};
  std::string shared_bytes{};
  // What the geometry and the integer arguments name. A parameter is one of the host function's
  // template, or one of its constants, whose value is then the `fallback`.
  std::vector<std::string> dimensions{};
  std::vector<Parameter> parameters{};
};

bool is_integer(const Parameter& parameter);

// The first launch of `kernel` in the source. The names in `macros` stay as they are.
std::optional<LaunchSite> find_launch(std::string_view source, const Signature& kernel,
                                      const std::vector<Parameter>& macros);

}  // namespace kjit::init
