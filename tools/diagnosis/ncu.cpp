#include "tools/diagnosis/ncu.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/process.hpp"
#include "base/text.hpp"
#include "runtime/cuda/toolkits.hpp"

namespace kjit::diagnosis {
namespace {

using Metrics = std::map<std::string, double>;

constexpr const char* duration = "gpu__time_duration.sum";
constexpr std::string_view stall_prefix = "smsp__average_warps_issue_stalled_";
constexpr std::string_view stall_suffix = "_per_issue_active.ratio";
constexpr std::size_t stalls_shown = 3;

struct Rate {
  const char* label;
  const char* metric;
  double scale;
  const char* unit;
};
constexpr Rate rates[] = {
    {"DRAM", "dram__bytes.sum.per_second", 1e-9, " GB/s"},
    {"DRAM, of its peak", "dram__throughput.avg.pct_of_peak_sustained_elapsed", 1, "%"},
    {"L2 hit rate", "lts__t_sector_hit_rate.pct", 1, "%"},
    {"L1 hit rate", "l1tex__t_sector_hit_rate.pct", 1, "%"},
    {"shared bank conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", 1, ""},
    {"busiest compute unit", "sm__throughput.avg.pct_of_peak_sustained_elapsed", 1, "%"},
    {"achieved occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active", 1, "%"}};

// Each line of the raw page has a metric's name, perhaps a unit, and its value. A name comes again
// with each kernel.
std::vector<Metrics> parse_raw_page(const std::string& page) {
  std::vector<Metrics> kernels;
  for (const std::string& line : split(page, '\n')) {
    const std::vector<std::string> words = split(line, ' ');
    if (words.size() < 2 || !contains(words[0], "__")) continue;
    const std::string digits = replace_all(words.back(), ",", "");
    double value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc())
      continue;
    if (kernels.empty() || kernels.back().contains(words[0])) kernels.emplace_back();
    kernels.back()[words[0]] = value;
  }
  std::erase_if(kernels, [](const Metrics& metrics) { return !metrics.contains(duration); });
  return kernels;
}

// Each as a share of all the cycles that warps spend.
void add_stalls(const Metrics& metrics, std::vector<NamedValue>& facts) {
  std::vector<std::pair<double, std::string>> stalls;
  double total = 0;
  for (const auto& [name, value] : metrics) {
    if (!name.starts_with(stall_prefix) || !name.ends_with(stall_suffix)) continue;
    const std::string reason =
        name.substr(stall_prefix.size(), name.size() - stall_prefix.size() - stall_suffix.size());
    total += value;
    if (reason != "selected" && value > 0)
      stalls.emplace_back(value, replace_all(reason, "_", " "));
  }
  std::ranges::sort(stalls, std::greater());
  for (std::size_t i = 0; i < std::min(stalls_shown, stalls.size()); ++i) {
    facts.push_back({fmt::format("stall reason {}", i + 1),
                     fmt::format("{} {:.0f}%", stalls[i].second, 100 * stalls[i].first / total)});
  }
}

}  // namespace

std::vector<NamedValue> profile(const std::vector<std::string>& command, std::size_t skipped) {
  const std::string ncu = runtime::cuda::find_tool("ncu");
  if (ncu.empty()) throw Error(ErrorCode::unavailable, "ncu was not found");
  Command profiled{
      {ncu, "--clock-control", "none", "--page", "raw", "--print-units", "base", "--launch-skip",
       std::to_string(skipped), "--section", "WarpStateStats", "--metrics",
       fmt::format("{},{}", duration,
                   join(rates, ",", [](const Rate& rate) { return rate.metric; }))},
      current_environment()};
  profiled.arguments.insert(profiled.arguments.end(), command.begin(), command.end());
  std::erase_if(*profiled.environment,
                [](const std::string& variable) { return variable.starts_with("LC_ALL="); });
  profiled.environment->emplace_back("LC_ALL=C");
  const Output output = run_and_capture(profiled);

  const std::vector<Metrics> kernels = parse_raw_page(output.text);
  if (kernels.empty()) {
    const std::size_t error = std::min(output.text.find("==ERROR=="), output.text.size());
    throw Error(ErrorCode::unavailable,
                fmt::format("ncu measured nothing. {}",
                            output.text.substr(error, output.text.find('\n', error) - error)));
  }
  const Metrics& longest =
      *std::ranges::max_element(kernels, {}, [](const Metrics& one) { return one.at(duration); });
  std::vector<NamedValue> facts;
  for (const auto& [label, metric, scale, unit] : rates) {
    if (longest.contains(metric))
      facts.push_back({label, fmt::format("{:.0f}{}", scale * longest.at(metric), unit)});
  }
  add_stalls(longest, facts);
  return facts;
}

}  // namespace kjit::diagnosis
