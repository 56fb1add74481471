#include "sweep/timing/peaks.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace kjit::sweep {
namespace {

// Operations by one multiprocessor in one cycle, on dense data, with a multiply-add as two. These
// are the vendors' published peaks, divided by their multiprocessors and clocks.
struct Rates {
  std::string_view arch;
  int f64, f64_tensor, f32, f32_tensor, f16_tensor, byte_tensor;
};
constexpr Rates known_rates[] = {
    {"sm_70", 64, 0, 128, 0, 1024, 0},          {"sm_75", 4, 0, 128, 0, 1024, 2048},
    {"sm_80", 64, 128, 128, 1024, 2048, 4096},  {"sm_86", 4, 0, 256, 512, 1024, 2048},
    {"sm_89", 4, 0, 256, 512, 1024, 2048},      {"sm_90", 128, 256, 256, 2048, 4096, 8192},
    {"sm_100", 128, 0, 256, 4096, 8192, 16384}, {"sm_120", 4, 0, 256, 512, 1024, 2048},
    {"gfx90a", 128, 256, 128, 256, 1024, 1024}, {"gfx942", 128, 256, 256, 1024, 2048, 4096}};

std::optional<ElementType> arithmetic_type(const spec::Configuration& configuration) {
  std::vector<BufferSpec> inputs;
  for (const std::string& name : configuration.launch.buffers) {
    const BufferSpec& spec = configuration.buffers.at(name).spec;
    if (spec.role == BufferRole::in) inputs.push_back(spec);
  }
  for (const std::string& name : configuration.launch.buffers) {
    const BufferSpec& spec = configuration.buffers.at(name).spec;
    if (spec.role == BufferRole::inout && inputs.size() < 2) inputs.push_back(spec);
  }
  std::ranges::stable_sort(inputs, std::greater(), &BufferSpec::size_bytes);
  if (inputs.empty()) return std::nullopt;
  const ElementType first = inputs[0].type;
  const ElementType second = inputs.size() > 1 ? inputs[1].type : first;
  const ElementType widest = std::min(first, second);  // the enumeration starts with f64
  if (is_floating(widest) || (first == ElementType::i8 && second == first)) return widest;
  return std::nullopt;
}

}  // namespace

std::optional<ArithmeticPeak> arithmetic_peak(const DeviceInfo& device,
                                              const spec::Configuration& configuration,
                                              double measured_tflop_per_s) {
  const auto* rates = std::ranges::find_if(
      known_rates, [&](const Rates& known) { return device.arch.starts_with(known.arch); });
  const std::optional<ElementType> type = arithmetic_type(configuration);
  if (rates == std::end(known_rates) || !type || device.clock_mhz == 0 || measured_tflop_per_s == 0)
    return std::nullopt;
  const auto peak = [&](int per_cycle, std::string_view unit) {
    return ArithmeticPeak{fmt::format("{}{}", to_string(*type), unit),
                          1e-6 * per_cycle * device.multiprocessors * device.clock_mhz};
  };
  const std::size_t bytes = size_of(*type);
  const ArithmeticPeak plain = peak(bytes == 8 ? rates->f64 : bytes == 4 ? rates->f32 : 0, "");
  ArithmeticPeak tensor = peak(bytes == 8   ? rates->f64_tensor
                               : bytes == 4 ? rates->f32_tensor
                               : bytes == 2 ? rates->f16_tensor
                                            : rates->byte_tensor,
                               " tensor");
  if (tensor.tflop_per_s > 0 && measured_tflop_per_s > plain.tflop_per_s) return tensor;
  return plain.tflop_per_s > 0 ? std::optional(plain) : std::nullopt;
}

}  // namespace kjit::sweep
