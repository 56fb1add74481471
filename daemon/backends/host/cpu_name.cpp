#include "daemon/backends/host/cpu_name.hpp"

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include "base/text.hpp"

namespace kjit::backends::host {
namespace {

constexpr std::string_view arm_limited = "0x41";

// The cores of Arm servers, by part number. NVIDIA's Grace has the V2.
constexpr std::pair<std::string_view, std::string_view> neoverse_cores[] = {
    {"0xd0c", "N1"}, {"0xd40", "V1"}, {"0xd49", "N2"},
    {"0xd4f", "V2"}, {"0xd84", "V3"}, {"0xd8e", "N3"}};

std::string cpuinfo_field(const std::string& cpuinfo, std::string_view name) {
  for (const std::string& line : split(cpuinfo, '\n')) {
    if (line.starts_with(name)) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "";
}

}  // namespace

// On aarch64, Linux gives numbers in place of a name.
std::string cpu_name(const std::string& cpuinfo) {
  const std::string part = cpuinfo_field(cpuinfo, "CPU part");
  if (part.empty()) {
    const std::string model = cpuinfo_field(cpuinfo, "model name");
    return model.empty() ? "CPU" : model;
  }
  const std::string implementer = cpuinfo_field(cpuinfo, "CPU implementer");
  for (const auto& [number, core] : neoverse_cores) {
    if (implementer == arm_limited && part == number) return fmt::format("Arm Neoverse {}", core);
  }
  return fmt::format("Arm CPU (implementer {}, part {})", implementer, part);
}

}  // namespace kjit::backends::host
