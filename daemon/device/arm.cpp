#include "daemon/device/arm.hpp"

#include <algorithm>
#include <climits>
#include <cstring>

#include "base/text.hpp"

namespace kjit::device {
namespace {

constexpr std::size_t tensor_map_bytes = 128;

// The complaint is put together only on failure, since this is on the path of every launch.
template <class Complaint>
void require(bool holds, Complaint complaint) {
  if (!holds) throw Error(ErrorCode::launch_error, complaint());
}

std::string describe(const Dim3& size) {
  return concat("(", size.x, ", ", size.y, ", ", size.z, ")");
}

bool is_within(const Dim3& size, const Dim3& limit) {
  return size.x > 0 && size.y > 0 && size.z > 0 && size.x <= limit.x && size.y <= limit.y &&
         size.z <= limit.z;
}

// CUDA's limits hold on every back end, so that a sweep on the host finds what a GPU would refuse.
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

void check_arguments(const std::vector<protocol::Argument>& arguments, const KernelInfo& kernel) {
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

// With its strides filled in, and known to lie within `count` elements.
TensorMap completed(TensorMap map, std::uint64_t count, const std::string& buffer) {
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

// "ns::name" as the Itanium ABI spells it; with `internal`, as a static variable.
std::string lowered(const std::string& name, bool internal) {
  const std::vector<std::string> parts = split(name, ':');
  if (parts.size() == 1 && !internal) return name;
  std::string spelled;
  for (const std::string& part : parts) {
    spelled += concat(internal && &part == &parts.back() ? "L" : "", part.size(), part);
  }
  return parts.size() == 1 ? "_Z" + spelled : "_ZN" + spelled + "E";
}

Region find_variable(Function& function, const std::string& name) {
  for (const bool internal : {false, true}) {
    if (const std::optional<Region> found = function.variable(lowered(name, internal)))
      return *found;
  }
  throw Error(ErrorCode::launch_error,
              concat("the kernel uses no __constant__ or __device__ variable '", name, "'"));
}

}  // namespace

Arm::Arm(Device& device, Resources& resources, const protocol::Arm& request)
    : device_(device), resources_(resources), request_(request) {
  require(!request.steps.empty(), [] { return "there is nothing to launch"; });
  for (const protocol::Step& step : request.steps) {
    LoadedFunction& loaded = *functions_.emplace_back(&resources.function(step.function));
    if (loaded.kernel) {
      check_arguments(step.arguments, *loaded.kernel);
      check_geometry(step.geometry, *loaded.kernel, device.info());
    }
    for (const protocol::Argument& argument : step.arguments) {
      for (const protocol::BufferReference& reference : argument.references) {
        Buffer* buffer = &resources.buffer(reference.buffer);
        const std::size_t width = reference.tensor_map ? tensor_map_bytes : sizeof(Address);
        require(reference.position + width <= argument.bytes.size() &&
                    reference.offset_bytes <= buffer->size_bytes(),
                [&] { return concat("a reference to ", buffer->spec().name, " is out of range"); });
        if (std::find(buffers_.begin(), buffers_.end(), buffer) == buffers_.end())
          buffers_.push_back(buffer);
      }
    }
    for (const protocol::Symbol& symbol : step.symbols) add_symbol(*loaded.function, symbol);
  }
}

void Arm::add_symbol(Function& function, const protocol::Symbol& symbol) {
  const Region to = find_variable(function, symbol.name);
  const Buffer& buffer = resources_.buffer(symbol.buffer);
  const Region from = buffer.original();
  require(from.bytes <= to.bytes, [&] {
    return concat("'", symbol.name, "' holds ", to.bytes, " bytes, but is given ", from.bytes);
  });
  const auto conflicts = [&](const SymbolCopy& other) {
    return other.to == to.address && other.from.address != from.address;
  };
  require(buffer.spec().role == BufferRole::in &&
              std::none_of(symbols_.begin(), symbols_.end(), conflicts),
          [&] {
            return concat(
                "'", symbol.name,
                "' is set once, before the first step, so it needs one buffer whose role is in");
          });
  symbols_.push_back({to.address, from});
}

void Arm::add_argument(Arguments& arguments, const protocol::Argument& argument,
                       const Placement& placement) const {
  const auto remaining = [&](const protocol::BufferReference& reference) {
    const BufferSpec& spec = resources_.buffer(reference.buffer).spec();
    return Arguments::Array{spec.type,
                            (spec.size_bytes() - reference.offset_bytes) / size_of(spec.type)};
  };
  const bool is_pointer = argument.bytes.size() == sizeof(Address) && !argument.references.empty();
  char* bytes = arguments.add(
      argument.bytes, is_pointer ? std::optional(remaining(argument.references[0])) : std::nullopt);
  for (const protocol::BufferReference& reference : argument.references) {
    const Buffer& buffer = resources_.buffer(reference.buffer);
    const Address address = placement(buffer) + reference.offset_bytes;
    if (reference.tensor_map) {
      const auto [type, count] = remaining(reference);
      device_.encode(completed(*reference.tensor_map, count, buffer.spec().name), type, address,
                     bytes + reference.position);
    } else {
      std::memcpy(bytes + reference.position, &address, sizeof address);
    }
  }
}

void Arm::bind(const Placement& placement, Bound& bound) const {
  bound.resize(request_.steps.size());
  for (std::size_t i = 0; i < bound.size(); ++i) {
    bound[i].clear();
    for (const protocol::Argument& argument : request_.steps[i].arguments)
      add_argument(bound[i], argument, placement);
  }
}

void Arm::set_symbols() const {
  for (const auto& [to, from] : symbols_) device_.copy(to, from.address, from.bytes);
}

void Arm::launch(Bound& bound) const {
  for (std::size_t i = 0; i < bound.size(); ++i) {
    functions_[i]->has_run = true;
    functions_[i]->function->launch(request_.steps[i].geometry, bound[i]);
  }
}

Arm::Size Arm::size() const {
  Size size;
  double most_threads = 0;
  for (std::size_t i = 0; i < functions_.size(); ++i) {
    const Geometry& geometry = request_.steps[i].geometry;
    const double threads =
        static_cast<double>(geometry.grid.volume()) * static_cast<double>(geometry.block.volume());
    if (!functions_[i]->kernel || threads <= most_threads) continue;
    most_threads = threads;
    size = {static_cast<std::uint64_t>(geometry.grid.volume()),
            functions_[i]->function->occupancy(geometry)};
  }
  return size;
}

}  // namespace kjit::device
