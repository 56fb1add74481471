#include "spec/file/budget.hpp"

#include <charconv>
#include <map>

#include "base/reject.hpp"
#include "base/text.hpp"

namespace kjit::spec {

Budget parse_budget(const std::string& text) {
  static const std::map<std::string, double> units{
      {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  double amount = 0;
  const char* rest = std::from_chars(text.data(), text.data() + text.size(), amount).ptr;
  const std::string unit = lowercase(trim(rest));
  if (amount > 0 && amount <= 1e9) {
    if (units.contains(unit))
      return {.duration = std::chrono::duration<double>(amount * units.at(unit))};
    if (const auto count = static_cast<std::uint64_t>(amount);
        unit.empty() && static_cast<double>(count) == amount)
      return {count};
  }
  reject("the budget '{}' is neither a count, such as 200, nor a duration, such as 90s, 10m or 2h",
         text);
}

}  // namespace kjit::spec
