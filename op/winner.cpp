#include "op/winner.hpp"

#include "base/text.hpp"

namespace kjit::op {

std::string name_of(const Winner& winner) {
  return std::string(trim(winner.kernel + " " + describe(winner.params)));
}

std::vector<NamedValue> as_text(const spec::Settings& params) {
  std::vector<NamedValue> texts;
  for (const auto& [name, value] : params) texts.push_back({name, value.text()});
  return texts;
}

}  // namespace kjit::op
