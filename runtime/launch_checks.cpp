#include "runtime/launch_checks.hpp"

#include <climits>

#include "base/text.hpp"

namespace kjit::runtime {
namespace {

std::string describe(const Dim3& size) {
  return concat("(", size.x, ", ", size.y, ", ", size.z, ")");
}

bool is_within(const Dim3& size, const Dim3& limit) {
  return size.x > 0 && size.y > 0 && size.z > 0 && size.x <= limit.x && size.y <= limit.y &&
         size.z <= limit.z;
}

}  // namespace

void check_geometry(const Geometry& geometry, const KernelInfo& kernel, const DeviceInfo& device) {
  const Dim3& grid = geometry.grid;
  const Dim3& cluster = geometry.cluster;
  require(is_within(grid, {INT_MAX, 65535, 65535}), [&] {
    return concat("the grid ", describe(grid),
                  " is not within (1, 1, 1) and (2147483647, 65535, 65535)");
  });
  require(is_within(geometry.block, {1024, 1024, 64}) && geometry.block.volume() <= 1024, [&] {
    return concat("the block ", describe(geometry.block),
                  " needs 1 to 1024 threads, and at most 64 along z");
  });
  require(is_within(cluster, grid) && grid.x % cluster.x == 0 && grid.y % cluster.y == 0 &&
              grid.z % cluster.z == 0,
          [&] {
            return concat("the cluster ", describe(cluster), " does not divide the grid ",
                          describe(grid));
          });
  require(geometry.shared_bytes >= 0 &&
              geometry.shared_bytes <= std::int64_t{device.max_shared_bytes} - kernel.shared_bytes,
          [&] {
            return concat(kernel.shared_bytes, " bytes of static and ", geometry.shared_bytes,
                          " of dynamic shared memory do not fit in the device's ",
                          device.max_shared_bytes);
          });
}

void check_arguments(const std::vector<LaunchPlan::Argument>& arguments, const KernelInfo& kernel) {
  const std::vector<std::uint32_t>& sizes = kernel.parameter_bytes;
  require(arguments.size() == sizes.size(), [&] {
    return concat("the kernel takes ", sizes.size(), " arguments, but is given ", arguments.size());
  });
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    require(arguments[i].bytes.size() == sizes[i], [&] {
      return concat("argument ", i + 1, " has ", arguments[i].bytes.size(),
                    " bytes, but the kernel's parameter has ", sizes[i]);
    });
  }
}

TensorMap checked_tensor_map(TensorMap map, std::uint64_t count, const std::string& buffer) {
  const auto complaint = [&](const char* what) {
    return [&buffer, what] { return concat("the tensor map of ", buffer, " ", what); };
  };
  const std::size_t rank = map.shape.size();
  require(
      rank >= 1 && rank <= 5 && map.box.size() == rank &&
          (map.strides.empty() || map.strides.size() == rank - 1),
      complaint("needs 1 to 5 dimensions, a box size for each, and a stride for all but the last"));
  const auto is_one_of = [](std::uint32_t bytes, std::uint32_t smallest) {
    return bytes == 0 || bytes == smallest || bytes == 2 * smallest || bytes == 4 * smallest;
  };
  require(
      is_one_of(map.swizzle_bytes, 32) && is_one_of(map.l2_promotion_bytes, 64),
      complaint(
          "needs a swizzle of 0, 32, 64 or 128 bytes, and an L2 promotion of 0, 64, 128 or 256"));
  if (map.strides.empty()) {
    map.strides.resize(rank - 1);
    std::uint64_t stride = 1;
    for (std::size_t i = rank - 1; i > 0; --i) map.strides[i - 1] = stride *= map.shape[i];
  }
  long double last = 0;
  for (std::size_t i = 0; i < rank; ++i)
    last += (map.shape[i] - 1.0L) * (i + 1 < rank ? map.strides[i] : 1);
  require(last < count, complaint("reaches past the buffer's end"));
  return map;
}

}  // namespace kjit::runtime
