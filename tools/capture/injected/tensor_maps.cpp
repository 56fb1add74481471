#include "tools/capture/injected/tensor_maps.hpp"

#include <algorithm>

#include "protocol/launch_plan.hpp"

namespace kjit::capture {
namespace {

// A program may encode a map for each launch, for hours.
constexpr std::size_t max_remembered = 100'000;

// In the order of CUtensorMapDataType.
constexpr std::array map_types{
    ElementType::u8,  ElementType::u16, ElementType::u32, ElementType::i32, ElementType::u64,
    ElementType::i64, ElementType::f16, ElementType::f32, ElementType::f64, ElementType::bf16};

// CUTLASS and Triton clear bit 85 after encoding, to avoid a fault in some drivers.
std::string key_of(std::string_view descriptor) {
  std::string key(descriptor.substr(0, tensor_map_bytes));
  key[85 / 8] = static_cast<char>(key[85 / 8] & ~(1 << 85 % 8));
  return key;
}

std::uint32_t size_from_code(unsigned code, std::uint32_t smallest) {
  return code == 0 ? 0 : smallest << (code - 1);
}

}  // namespace

void TensorMaps::add(const CuptiApi::TensorMapParameters& call) {
  if (call.type >= map_types.size() || call.interleave != 0 || call.fill != 0 || call.swizzle > 3 ||
      std::count(call.steps, call.steps + call.rank, 1U) != call.rank)
    return;
  Encoded encoded{runtime::as_address(call.address),
                  map_types[call.type],
                  {.swizzle_bytes = size_from_code(call.swizzle, 32),
                   .l2_promotion_bytes = size_from_code(call.l2_promotion, 64)}};
  for (std::size_t axis = call.rank; axis-- > 0;) {
    encoded.map.shape.push_back(call.shape[axis]);
    encoded.map.box.push_back(call.box[axis]);
    if (axis > 0) encoded.map.strides.push_back(call.strides[axis - 1] / size_of(encoded.type));
  }
  const std::scoped_lock lock(mutex_);
  if (by_descriptor_.size() == max_remembered) by_descriptor_.clear();
  by_descriptor_.insert_or_assign(key_of({call.descriptor, tensor_map_bytes}), std::move(encoded));
}

std::optional<TensorMaps::Encoded> TensorMaps::find(std::string_view bytes) const {
  if (bytes.size() < tensor_map_bytes) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const auto found = by_descriptor_.find(key_of(bytes));
  return found == by_descriptor_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace kjit::capture
