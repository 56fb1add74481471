#include "tools/capture/injected/recorder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/files.hpp"
#include "base/reject.hpp"
#include "base/scope_exit.hpp"
#include "runtime/context.hpp"
#include "runtime/elf_file.hpp"

namespace kjit::capture {
namespace {

using runtime::Address;

Address word_at(std::string_view bytes, std::size_t position) {
  Address word = 0;
  if (position + sizeof word <= bytes.size()) std::memcpy(&word, &bytes[position], sizeof word);
  return word;
}

// Another thread may be capturing a graph, and waiting for a stream would then spoil its capture.
std::string download(runtime::Region region, runtime::Stream stream) {
  int mode = runtime::cuda::DriverApi::capture_relaxed;
  const auto& exchange = runtime::cuda::context_api().exchange_capture_mode;
  exchange(&mode);
  const ScopeExit restore([&] { exchange.unchecked(&mode); });
  return runtime::download(Backend::cuda, region.address, region.bytes, stream);
}

const char* packed_arguments(void** extra) {
  for (; extra != nullptr && *extra != nullptr; extra += 2) {
    if (runtime::as_address(*extra) == InspectionApi::extra_buffer)
      return static_cast<const char*>(extra[1]);
  }
  reject("its launch has no arguments");
}

}  // namespace

void Recorder::add_cubin(std::string cubin) {
  const std::scoped_lock lock(mutex_);
  cubins_.push_back(std::move(cubin));
}

void Recorder::note(const std::string& symbol, const std::string& text) {
  const std::string line = fmt::format("{}: {}", KernelName(symbol).plain, text);
  const std::scoped_lock lock(mutex_);
  if (notes_.insert(line).second) save_note(request_.folder, line);
}

bool Recorder::is_wanted(const std::string& symbol) {
  const std::scoped_lock lock(mutex_);
  const auto [kernel, added] = kernels_.try_emplace(symbol);
  if (added) kernel->second.is_wanted = pattern_.matches(symbol);
  return kernel->second.is_wanted && !kernel->second.is_full;
}

bool Recorder::is_function(void* launched) const {
  std::size_t offset = 0;
  std::size_t bytes = 0;
  return api_.function_parameter.unchecked(launched, 0, &offset, &bytes) == 0;
}

std::vector<LaunchPlan::Argument> Recorder::read_arguments(const LaunchCall& call) const {
  std::vector<LaunchPlan::Argument> arguments;
  std::size_t offset = 0;
  std::size_t bytes = 0;
  const auto& parameter =
      is_function(call.function) ? api_.function_parameter : api_.kernel_parameter;
  for (std::size_t i = 0; parameter.unchecked(call.function, i, &offset, &bytes) == 0; ++i) {
    const char* start = call.arguments != nullptr ? static_cast<const char*>(call.arguments[i])
                                                  : packed_arguments(call.extra) + offset;
    arguments.push_back({std::string(start, bytes)});
  }
  return arguments;
}

// Finding a launch's shape takes milliseconds under PyTorch. This is the quick test that spares a
// loop from it: a call that differs from an earlier one only in its pointers is taken to repeat it.
bool Recorder::is_new_call(const RecordedLaunch& launch, const Allocations& allocations) {
  std::string key = RecordedLaunch{.geometry = launch.geometry}.shape();
  for (const LaunchPlan::Argument& argument : launch.arguments) {
    for (std::size_t at = 0; at < argument.bytes.size(); at += sizeof(Address)) {
      if (!allocations.is_device_address(word_at(argument.bytes, at)))
        key += argument.bytes.substr(at, sizeof(Address));
    }
  }
  const std::scoped_lock lock(mutex_);
  return kernels_[launch.symbol].seen_calls.insert(std::hash<std::string>()(key)).second;
}

// Any aligned word that points into device memory is taken for a pointer.
void Recorder::find_buffers(PendingLaunch& pending, Allocations& allocations) const {
  std::vector<runtime::Region>& regions = pending.regions;
  for (auto& [bytes, references] : pending.launch.arguments) {
    for (std::uint32_t at = 0; at + sizeof(Address) <= bytes.size(); at += sizeof(Address)) {
      std::optional<TensorMaps::Encoded> encoded;
      if (at % tensor_map_alignment == 0 && bytes.size() % tensor_map_alignment == 0)
        encoded = tensor_maps_.find(std::string_view(bytes).substr(at));
      const Address address = encoded ? encoded->address : word_at(bytes, at);
      const std::optional<runtime::Region> region = allocations.containing(address);
      if (!region || region->bytes == 0) continue;

      const std::size_t id =
          std::ranges::find(regions, region->address, &runtime::Region::address) - regions.begin();
      if (id == regions.size()) {
        regions.push_back(*region);
        pending.launch.buffers.push_back({region->bytes});
      }
      references.push_back({id, at, address - region->address});
      // A buffer has one type, so a map that sees it as another stays a struct.
      std::optional<ElementType>& type = pending.launch.buffers[id].type;
      const bool is_map = encoded && type.value_or(encoded->type) == encoded->type;
      if (is_map) {
        type = encoded->type;
        references.back().tensor_map = encoded->map;
      }
      std::memset(&bytes[at], 0, is_map ? tensor_map_bytes : sizeof(Address));
    }
  }
}

bool Recorder::admit(const RecordedLaunch& launch) {
  const std::scoped_lock lock(mutex_);
  Kernel& kernel = kernels_[launch.symbol];
  if (kernel.shapes.contains(launch.shape())) return false;
  if (kernel.shapes.empty() && recorded_kernels_ == max_kernels) {
    kernel.is_full = true;
    reject("only {} kernels can be; narrow --kernel", max_kernels);
  }
  if (kernel.shapes.size() == request_.limits.shapes) {
    kernel.is_full = true;
    reject("further shapes, since --max-shapes is {}", request_.limits.shapes);
  }
  std::uint64_t bytes = 0;
  for (const RecordedBuffer& buffer : launch.buffers) bytes += buffer.bytes;
  if (recorded_bytes_ + bytes > request_.limits.bytes) {
    reject("its buffers hold {}, which takes the data past --max-size, {}", describe_bytes(bytes),
           describe_bytes(request_.limits.bytes));
  }
  recorded_bytes_ += bytes;
  recorded_kernels_ += static_cast<std::size_t>(kernel.shapes.empty());
  kernel.shapes.insert(launch.shape());
  return true;
}

std::optional<PendingLaunch> Recorder::begin(const LaunchCall& call) try {
  if (!is_wanted(call.symbol)) return std::nullopt;
  if (runtime::is_capturing(Backend::cuda, call.stream))
    reject("it went into a CUDA graph; run the program with its graphs turned off");
  PendingLaunch pending{
      {.symbol = call.symbol, .geometry = call.geometry, .arguments = read_arguments(call)},
      {},
      call.function,
      call.stream};
  RecordedLaunch& launch = pending.launch;
  Allocations allocations(api_);
  if (!is_new_call(launch, allocations)) return std::nullopt;
  find_buffers(pending, allocations);
  if (!admit(launch)) return std::nullopt;
  launch.folder = new_launch_folder(request_.folder);
  for (std::size_t i = 0; i < launch.buffers.size(); ++i) {
    const std::string contents = download(pending.regions[i], call.stream);
    launch.buffers[i].holds_pointers = allocations.is_device_address(word_at(contents, 0));
    write_file(launch.before_file(i), contents);
  }
  return pending;
} catch (const Error& error) {
  note(call.symbol, fmt::format("not captured: {}", error.what()));
  return std::nullopt;
}

// Triton gives all the variants of a kernel one name, and loads each just before its first launch.
const std::string& Recorder::cubin_of(void* function, const std::string& symbol) {
  const std::scoped_lock lock(mutex_);
  const std::string section = fmt::format(".text.{}{}", symbol, std::string_view("\0", 1));
  const std::string*& known = cubin_by_function_[{function, symbol}];
  for (auto cubin = cubins_.rbegin(); known == nullptr && cubin != cubins_.rend(); ++cubin) {
    if (contains(*cubin, section)) known = &*cubin;
  }
  if (known == nullptr) reject("CUPTI did not report the binary that holds it");
  return *known;
}

// Saves the variables that no longer have their initial values. A module may not be loaded until
// its first launch, so they are read after the launch.
void Recorder::save_variables(PendingLaunch& pending, const std::string& cubin) const {
  void* function = nullptr;
  void* module = nullptr;
  const bool has_module = (is_function(pending.function) &&
                           api_.module_of_function.unchecked(&module, pending.function) == 0) ||
                          (api_.function_of_kernel.unchecked(&function, pending.function) == 0 &&
                           api_.module_of_function.unchecked(&module, function) == 0);
  if (!has_module) return;
  const runtime::ElfFile elf(cubin);
  for (const runtime::ElfFile::Symbol& symbol : elf.symbols()) {
    InspectionApi::Pointer address = 0;
    std::size_t bytes = 0;
    if (symbol.size == 0 || symbol.section == 0 || symbol.section >= elf.sections().size())
      continue;
    const runtime::ElfFile::Section& section = elf.sections()[symbol.section];
    if ((section.name != ".nv.constant3" && !section.name.starts_with(".nv.global")) ||
        runtime::cuda::api().global.unchecked(&address, &bytes, module, symbol.name.c_str()) != 0)
      continue;
    const std::string contents = download({address, bytes}, pending.stream);
    if (contents == (section.contents.empty() ? std::string(bytes, '\0') : elf.contents(symbol)))
      continue;
    write_file(pending.launch.before_file(pending.launch.buffers.size()), contents);
    pending.launch.buffers.push_back({.bytes = bytes, .variable = symbol.name});
  }
}

void Recorder::finish(PendingLaunch pending) try {
  RecordedLaunch& launch = pending.launch;
  for (std::size_t i = 0; i < pending.regions.size(); ++i) {
    const std::string contents = download(pending.regions[i], pending.stream);
    launch.buffers[i].changed = contents != read_file(launch.before_file(i));
    if (launch.buffers[i].changed) write_file(launch.after_file(i), contents);
  }
  const std::string& cubin = cubin_of(pending.function, launch.symbol);
  write_file(launch.cubin_file(), cubin);
  save_variables(pending, cubin);
  save(launch);
} catch (const Error& error) {
  note(pending.launch.symbol, fmt::format("not captured: {}", error.what()));
}

}  // namespace kjit::capture
