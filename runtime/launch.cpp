#include "runtime/launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "protocol/launch_checks.hpp"

namespace kjit::runtime {
namespace {

// Mangles "ns::name" as the Itanium ABI does. `internal` gives the name of a static variable.
std::string lowered(const std::string& name, bool internal) {
  const std::vector<std::string> parts = split(name, ':');
  if (parts.size() == 1 && !internal) return name;
  std::string spelled;
  for (const std::string& part : parts) {
    spelled +=
        fmt::format("{}{}{}", internal && &part == &parts.back() ? "L" : "", part.size(), part);
  }
  return parts.size() == 1 ? "_Z" + spelled : "_ZN" + spelled + "E";
}

Region find_variable(Function& function, const std::string& name) {
  for (const bool internal : {false, true}) {
    if (const std::optional<Region> found = function.variable(lowered(name, internal)))
      return *found;
  }
  throw Error(ErrorCode::launch_error,
              fmt::format("the kernel uses no __constant__ or __device__ variable '{}'", name));
}

void check_references(const LaunchPlan::Argument& argument, const FindBuffer& find_buffer) {
  for (const LaunchPlan::BufferReference& reference : argument.references) {
    const BufferSpec& spec = find_buffer(reference.buffer).spec;
    const std::size_t width = reference.tensor_map ? tensor_map_bytes : sizeof(Address);
    require(reference.position + width <= argument.bytes.size() &&
                reference.offset_bytes <= spec.size_bytes(),
            [&] { return fmt::format("a reference to {} is out of range", spec.name); });
  }
}

// The elements from the reference's offset to the buffer's end.
Arguments::Array remainder_of(const BufferSpec& spec,
                              const LaunchPlan::BufferReference& reference) {
  return {spec.type, (spec.size_bytes() - reference.offset_bytes) / size_of(spec.type)};
}

}  // namespace

Launch::Launch(Driver& driver, std::span<const LaunchPlan::Step> steps,
               const FindFunction& find_function, const FindBuffer& find_buffer)
    : driver_(driver), steps_(steps) {
  require(!steps.empty(), [] { return "there is nothing to launch"; });
  for (const LaunchPlan::Step& step : steps) {
    Function& function = *functions_.emplace_back(&find_function(step.function));
    if (const std::optional<KernelInfo>& kernel = function.kernel()) {
      const std::vector<std::string> problems =
          launch_problems(step, *kernel, driver.device().max_shared_bytes);
      require(problems.empty(), [&] { return join(problems, "; "); });
    }
    for (const LaunchPlan::Argument& argument : step.arguments)
      check_references(argument, find_buffer);
    for (const LaunchPlan::Symbol& symbol : step.symbols)
      add_symbol(function, symbol, find_buffer(symbol.buffer));
    for (const LaunchPlan::Id id : step.zeroed) {
      const BufferSpec& spec = find_buffer(id).spec;
      require(spec.role == BufferRole::scratch,
              [&] { return fmt::format("only scratch can be zeroed, and {} is not", spec.name); });
    }
  }
}

void Launch::add_symbol(Function& function, const LaunchPlan::Symbol& symbol,
                        const BoundBuffer& buffer) {
  const std::string& name = symbol.name;
  const Region to = find_variable(function, name);
  const Region from{buffer.address, buffer.spec.size_bytes()};
  require(from.bytes <= to.bytes, [&] {
    return fmt::format("'{}' holds {} bytes, but is given {}", name, to.bytes, from.bytes);
  });
  const auto conflicts = [&](const SymbolCopy& other) {
    return other.to == to.address && other.from.address != from.address;
  };
  require(buffer.spec.role == BufferRole::in && std::ranges::none_of(symbols_, conflicts), [&] {
    return fmt::format(
        "'{}' is set once, before the first step, so it needs one buffer whose role is in", name);
  });
  symbols_.push_back({to.address, from, symbol.buffer});
}

void Launch::pack(const LaunchPlan::Argument& argument, const FindBuffer& find_buffer,
                  Arguments& arguments) const {
  char* bytes = arguments.add(argument.bytes);
  for (const LaunchPlan::BufferReference& reference : argument.references) {
    const auto [spec, start] = find_buffer(reference.buffer);
    const Address address = start + reference.offset_bytes;
    const Arguments::Array array = remainder_of(spec, reference);
    if (reference.tensor_map) {
      driver_.encode(checked_tensor_map(*reference.tensor_map, array.count, spec.name), array.type,
                     address, bytes + reference.position);
    } else {
      std::memcpy(bytes + reference.position, &address, sizeof address);
      if (argument.bytes.size() == sizeof address) arguments.mark_last_as_pointer(array);
    }
  }
}

bool Launch::needs_wide_layout(std::size_t step, std::size_t argument) const {
  const std::optional<KernelInfo>& kernel = functions_[step]->kernel();
  return kernel &&
         steps_[step].arguments[argument].bytes.size() != kernel->parameter_bytes[argument];
}

void Launch::pack(const FindBuffer& find_buffer, Packed& packed) const {
  packed.resize(steps_.size());
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    auto& [arguments, zeroed] = packed[i];
    arguments.clear();
    zeroed.clear();
    for (const LaunchPlan::Id id : steps_[i].zeroed)
      zeroed.push_back({find_buffer(id).address, find_buffer(id).spec.size_bytes()});
    for (const LaunchPlan::Argument& argument : steps_[i].arguments) {
      if (needs_wide_layout(i, arguments.size())) {
        pack(with_wide_tensor_maps(argument), find_buffer, arguments);
      } else {
        pack(argument, find_buffer, arguments);
      }
    }
  }
}

void Launch::set_symbols(Stream stream) const {
  for (const SymbolCopy& symbol : symbols_) driver_.copy(symbol.to, symbol.from, stream);
}

void Launch::set_symbols(std::span<const Address> addresses, Stream stream) const {
  for (const SymbolCopy& symbol : symbols_)
    driver_.copy(symbol.to, {addresses[symbol.buffer], symbol.from.bytes}, stream);
}

std::vector<Launch::Patch> Launch::patches(const FindBuffer& find_buffer) const {
  std::vector<Patch> all;
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    for (std::size_t i = 0; i < steps_[step].zeroed.size(); ++i)
      all.push_back({step, i, {steps_[step].zeroed[i]}, ElementType::u8, true});
    for (std::size_t i = 0; i < steps_[step].arguments.size(); ++i) {
      LaunchPlan::Argument argument = steps_[step].arguments[i];
      if (needs_wide_layout(step, i)) argument = with_wide_tensor_maps(std::move(argument));
      for (LaunchPlan::BufferReference& reference : argument.references) {
        const BufferSpec& spec = find_buffer(reference.buffer).spec;
        if (auto& map = reference.tensor_map)
          map = checked_tensor_map(*map, remainder_of(spec, reference).count, spec.name);
        all.push_back({step, i, std::move(reference), spec.type});
      }
    }
  }
  return all;
}

void Launch::apply(const Patch& patch, Address address, Packed& packed) const {
  if (patch.is_zeroed) {
    packed[patch.step].zeroed[patch.argument].address = address;
    return;
  }
  char* place = packed[patch.step].arguments.bytes(patch.argument) + patch.reference.position;
  address += patch.reference.offset_bytes;
  if (const auto& map = patch.reference.tensor_map) {
    driver_.encode(*map, patch.type, address, place);
  } else {
    std::memcpy(place, &address, sizeof address);
  }
}

void Launch::run(Packed& packed, Stream stream) const {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    zero_scratch(i, packed, stream);
    run_step(i, packed, stream);
  }
}

void Launch::zero_scratch(std::size_t step, const Packed& packed, Stream stream) const {
  for (const Region& region : packed[step].zeroed) driver_.zero(region, stream);
}

void Launch::run_step(std::size_t step, Packed& packed, Stream stream) const {
  functions_[step]->launch(steps_[step].geometry, packed[step].arguments, stream);
}

Launch::Size Launch::size() const {
  Size size;
  double most_threads = 0;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Geometry& geometry = steps_[i].geometry;
    const double threads =
        static_cast<double>(geometry.grid.volume()) * static_cast<double>(geometry.block.volume());
    const std::optional<KernelInfo>& kernel = functions_[i]->kernel();
    if (!kernel || kernel->is_launcher || threads <= most_threads) continue;
    most_threads = threads;
    size = {static_cast<std::uint64_t>(geometry.grid.volume()), functions_[i]->occupancy(geometry)};
  }
  return size;
}

}  // namespace kjit::runtime
