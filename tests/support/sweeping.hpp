#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {

using Json = nlohmann::json;

// Runs the real `kjit sweep` on the test's device.
class Sweeping : public EachDevice {
 protected:
  static std::string case_file(const std::string& name) {
    return project_file("tests/cases/" + name);
  }

  // One of the cases with some text replaced, beside a copy of its kernel.
  std::string edited_case(const std::string& name,
                          const std::vector<std::pair<std::string, std::string>>& edits) const {
    std::string text = read_file(case_file(name + ".toml"));
    for (const auto& [from, to] : edits) {
      EXPECT_THAT(text, HasSubstr(from));
      text = replace_all(text, from, to);
    }
    write(name + ".cu", read_file(case_file(name + ".cu")));
    return write(name + ".toml", text);
  }

  static std::vector<std::string> command(const std::string& file, std::vector<std::string> more) {
    more.insert(more.begin(),
                {"sweep", file, "--backend", std::string(to_string(GetParam())), "--json", "-"});
    return more;
  }

  Json sweep(const std::string& file, const std::vector<std::string>& more = {"--cache", "warm"},
             int status = 0) const {
    const Finished finished = kjit(command(file, more));
    EXPECT_EQ(finished.status, status) << finished.err;
    return Json::parse(finished.out);
  }

  template <class T = std::string>
  static std::vector<T> column(const Json& results, const std::string& key,
                               std::size_t problem = 0) {
    std::vector<T> values;
    for (const Json& result : results.at("problems").at(problem).at("results"))
      values.push_back(result.at(key));
    return values;
  }
};

}  // namespace kjit::test
