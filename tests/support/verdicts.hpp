#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace kjit::test {

// Each configuration of a sweep's results with its status, in order.
inline std::vector<std::string> statuses_of(const nlohmann::json& results) {
  std::vector<std::string> lines;
  for (const nlohmann::json& problem : results.at("problems")) {
    for (const nlohmann::json& result : problem.at("results")) {
      lines.push_back(fmt::format("{}{}{}{}", problem.at("values").dump(),
                                  result.at("kernel").dump(), result.at("params").dump(),
                                  result.at("status").dump()));
    }
  }
  return lines;
}

}  // namespace kjit::test
