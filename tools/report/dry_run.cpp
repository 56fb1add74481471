#include "tools/report/dry_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "spec/expr/settings_json.hpp"
#include "spec/plan/limits.hpp"
#include "tools/report/terminal.hpp"

namespace kjit::report {
namespace {

using sweep::Count;
using sweep::KernelCounts;

std::string spelled(const Count& count) {
  if (!count.is_exact || count.value > 1e15) return fmt::format("about {:.2g}", count.value);
  std::string digits = fmt::format("{:.0f}", count.value);
  for (auto place = std::ssize(digits) - 3; place > 0; place -= 3) digits.insert(place, ",");
  return digits;
}

Json number_of(const Count& count) {
  return count.value < 1e15 ? Json(std::llround(count.value)) : Json(count.value);
}

}  // namespace

std::string render_dry_run(const std::vector<sweep::ProblemCounts>& problems) {
  std::string text;
  Count total;
  std::uint64_t memory_bytes = 0;
  for (const auto& [name, values, kernels] : problems) {
    text += fmt::format("{}\n", trim(fmt::format("{} {}", name, describe(values))));
    for (const KernelCounts& kernel : kernels) {
      Table table({">" + spelled(kernel.raw), "combinations of " + kernel.kernel});
      for (const auto& [condition, removed] : kernel.removals)
        table.add({spelled(removed), "removed by " + condition});
      table.add({spelled(kernel.left), fmt::format("configurations, which need up to {}",
                                                   describe_bytes(kernel.memory_bytes))});
      if (static_cast<double>(kernel.planned) <
          std::min<double>(kernel.left.value, spec::max_listed))
        table.add({spelled({static_cast<double>(kernel.planned)}), "within the budget"});
      for (const std::string& note : kernel.notes) table.add({"", note});
      text += table.text();
      total = {total.value + kernel.left.value, total.is_exact && kernel.left.is_exact};
      memory_bytes = std::max(memory_bytes, kernel.memory_bytes);
    }
    text += "\n";
  }
  return printable(
      fmt::format("{}In all, {} configuration{} and up to {} of device memory. Rotation adds about "
                  "three times the device's cache.\n",
                  text, spelled(total), total.value == 1 ? "" : "s", describe_bytes(memory_bytes)));
}

std::string dry_run_to_json(const std::vector<sweep::ProblemCounts>& problems) {
  Json json{{"format", 1}, {"dry_run", true}, {"problems", Json::array()}};
  for (const auto& [name, values, kernels] : problems) {
    Json& problem =
        json["problems"].emplace_back(Json{{"name", name}, {"values", to_json(values)}});
    for (const KernelCounts& kernel : kernels) {
      Json& own = problem["kernels"].emplace_back(Json{{"kernel", kernel.kernel},
                                                       {"combinations", number_of(kernel.raw)},
                                                       {"configurations", number_of(kernel.left)},
                                                       {"exact", kernel.left.is_exact},
                                                       {"memory_bytes", kernel.memory_bytes},
                                                       {"notes", kernel.notes},
                                                       {"conditions", Json::array()}});
      for (const auto& [condition, removed] : kernel.removals)
        own["conditions"].push_back(
            {{"where", condition}, {"removed", number_of(removed)}, {"exact", removed.is_exact}});
    }
  }
  return dump_json(json, 1);
}

}  // namespace kjit::report
