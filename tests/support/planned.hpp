#pragma once

#include <string>
#include <vector>

#include "spec/plan/plan.hpp"

namespace kjit::test {

// A sweep file's text, planned with no daemon. Every constant is 64.
struct Planned {
  explicit Planned(const std::string& text, const std::string& path = "/project/sweep.toml")
      : spec(spec::load_spec(text, path, {})), problems(list_problems(planning)) {
    add_all_configurations(
        planning, [this](const Code& code) { announced.push_back(code); }, problems);
  }
  Planned(const Planned&) = delete;
  Planned& operator=(const Planned&) = delete;

  std::vector<spec::Configuration>& configurations() { return problems.at(0).configurations; }

  spec::SweepSpec spec;
  spec::Planning planning{spec, Backend::cuda, [](const Code&) { return 64; }, "sm_90a"};
  std::vector<spec::Problem> problems;
  std::vector<Code> announced;
};

}  // namespace kjit::test
