#include "protocol/launch_checks.hpp"

#include <fmt/core.h>

#include <climits>

namespace kjit {
namespace {

std::string describe(const Dim3& size) {
  return fmt::format("({}, {}, {})", size.x, size.y, size.z);
}

bool is_within(const Dim3& size, const Dim3& limit) {
  return size.x > 0 && size.y > 0 && size.z > 0 && size.x <= limit.x && size.y <= limit.y &&
         size.z <= limit.z;
}

void check_arguments(const std::vector<LaunchPlan::Argument>& arguments, const KernelInfo& kernel,
                     std::vector<std::string>& problems) {
  const std::vector<std::uint32_t>& sizes = kernel.parameter_bytes;
  if (arguments.size() != sizes.size())
    problems.push_back(fmt::format("the kernel takes {} arguments, but is given {}", sizes.size(),
                                   arguments.size()));
  for (std::size_t i = 0; i < std::min(sizes.size(), arguments.size()); ++i) {
    if (arguments[i].bytes.size() == sizes[i] ||
        with_wide_tensor_maps(arguments[i]).bytes.size() == sizes[i])
      continue;
    problems.push_back(fmt::format("argument {} has {} bytes, but the kernel's parameter has {}",
                                   i + 1, arguments[i].bytes.size(), sizes[i]));
  }
}

void check_dimensions(const Geometry& geometry, std::vector<std::string>& problems) {
  const Dim3& grid = geometry.grid;
  const Dim3& block = geometry.block;
  const Dim3& cluster = geometry.cluster;
  if (geometry.carve_out < -1 || geometry.carve_out > 100)
    problems.push_back(fmt::format("the carve-out {} is not a percentage", geometry.carve_out));
  if (!is_within(grid, {INT_MAX, 65535, 65535})) {
    problems.push_back(fmt::format(
        "the grid {} is not within (1, 1, 1) and (2147483647, 65535, 65535)", describe(grid)));
  } else if (!is_within(cluster, grid) || grid.x % cluster.x != 0 || grid.y % cluster.y != 0 ||
             grid.z % cluster.z != 0) {
    problems.push_back(fmt::format("the cluster {} does not divide the grid {}", describe(cluster),
                                   describe(grid)));
  }
  if (!is_within(block, {1024, 1024, 64}) || block.volume() > 1024)
    problems.push_back(fmt::format("the block {} needs 1 to 1024 threads, and at most 64 along z",
                                   describe(block)));
}

}  // namespace

std::vector<std::string> launch_problems(const LaunchPlan::Step& step, const KernelInfo& kernel,
                                         std::uint32_t max_shared_bytes) {
  std::vector<std::string> problems;
  check_arguments(step.arguments, kernel, problems);
  check_dimensions(step.geometry, problems);
  const std::int64_t dynamic = step.geometry.shared_bytes;
  if (dynamic < 0 || dynamic > std::int64_t{max_shared_bytes} - kernel.shared_bytes) {
    problems.push_back(fmt::format(
        "{} bytes of static and {} of dynamic shared memory do not fit in the device's {}",
        kernel.shared_bytes, dynamic, max_shared_bytes));
  }
  return problems;
}

void require_cooperative_support(Backend backend, const Geometry& geometry) {
  if (geometry.cooperative && backend != Backend::cuda)
    throw Error(ErrorCode::unsupported, "cooperative launches need the cuda back end");
}

LaunchPlan::Argument with_wide_tensor_maps(LaunchPlan::Argument argument) {
  const auto padding = [](std::size_t at) {
    return (tensor_map_bytes - at % tensor_map_bytes) % tensor_map_bytes;
  };
  bool has_map = false;
  std::size_t shift = 0;
  for (LaunchPlan::BufferReference& reference : argument.references) {
    const std::size_t at = reference.position + shift;
    if (reference.tensor_map && at <= argument.bytes.size()) {
      has_map = true;
      argument.bytes.insert(at, padding(at), '\0');
      shift += padding(at);
    }
    reference.position += static_cast<std::uint32_t>(shift);
  }
  if (has_map) argument.bytes.append(padding(argument.bytes.size()), '\0');
  return argument;
}

std::string block_too_large(std::int64_t threads, std::int64_t max_threads) {
  return fmt::format(
      "a block of {} threads is over the {} that this kernel's registers and launch bounds allow",
      threads, max_threads);
}

TensorMap checked_tensor_map(TensorMap map, std::uint64_t count, const std::string& buffer) {
  const auto complaint = [&](const char* what) {
    return [&buffer, what] { return fmt::format("the tensor map of {} {}", buffer, what); };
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

std::string too_large_to_cooperate(std::int64_t blocks, std::int64_t resident_blocks) {
  return fmt::format(
      "a cooperative grid must be resident at once, but it has {} blocks and the GPU holds {} of "
      "them",
      blocks, resident_blocks);
}

}  // namespace kjit
