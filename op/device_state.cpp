#include "op/device_state.hpp"

#include <algorithm>

#include "base/reject.hpp"
#include "runtime/launcher.hpp"
#include "runtime/library_function.hpp"

namespace kjit::op {
namespace {

// Unloading a launcher destroys its cuBLAS handles, which waits for the whole device, and so would
// spoil any capture. A GPU's launchers are kept instead, for the next op with the same code.
class UnusedLaunchers {
 public:
  static UnusedLaunchers& all() {
    static auto* const instance = new UnusedLaunchers;  // it outlives the driver
    return *instance;
  }

  void keep(std::uint64_t context, std::unique_ptr<runtime::Function> launcher) {
    const std::scoped_lock lock(mutex_);
    Key key{context, launcher->kernel().value().machine_code};
    kept_.emplace(std::move(key), std::move(launcher));
  }

  std::unique_ptr<runtime::Function> take(std::uint64_t context, const KernelInfo& info) {
    const std::scoped_lock lock(mutex_);
    auto found = kept_.extract({context, info.machine_code});
    return found ? std::move(found.mapped()) : nullptr;
  }

 private:
  using Key = std::pair<std::uint64_t, std::string>;

  std::mutex mutex_;
  std::multimap<Key, std::unique_ptr<runtime::Function>> kept_;
};

}  // namespace

// Python may collect an op at any time, and freeing or unloading would otherwise spoil a capture.
DeviceState::~DeviceState() {
  const runtime::Owned relaxed = context_.allow_cleanup();
  streams_.clear();
  spare_scratch_.clear();
  for (auto& [key, function] : functions_) {
    if (context_.backend() != Backend::host &&
        dynamic_cast<runtime::Launcher*>(function.get()) != nullptr)
      UnusedLaunchers::all().keep(context_.id(), std::move(function));
  }
  functions_.clear();
}

// A graph may be replayed on any stream, at any time. Once it is destroyed, a later capture takes
// its number, and so its scratch.
std::size_t DeviceState::graph_number(runtime::Stream stream) {
  const std::uint64_t capture = runtime::capture_id(context_.backend(), stream);
  if (capture == 0) return 0;
  const std::scoped_lock lock(mutex_);
  auto found = std::ranges::find(graphs_, capture, &Graph::capture_id);
  if (found == graphs_.end()) {
    found = std::ranges::find_if(graphs_, [](const Graph& graph) { return graph.alive.expired(); });
    if (found == graphs_.end()) found = graphs_.emplace(found);
    const runtime::Owned token = std::make_shared<char>();
    *found = {capture, token, context_->tie_to_graph(stream, token) ? nullptr : token};
  }
  return found - graphs_.begin() + 1;
}

StreamId DeviceState::id_of(runtime::Stream stream, bool has_scratch) {
  constexpr runtime::Address per_thread_stream = 2;  // in CUDA and in HIP
  const bool is_per_thread =
      context_.backend() == Backend::host || runtime::as_address(stream) == per_thread_stream;
  return {stream, is_per_thread ? std::this_thread::get_id() : std::thread::id(),
          has_scratch ? graph_number(stream) : 0};
}

DeviceState::StreamState& DeviceState::state_of(const StreamId& stream) {
  const std::scoped_lock lock(mutex_);
  return streams_[stream];
}

runtime::Function& DeviceState::function(const Code& code, const Binary& binary) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<runtime::Function>& loaded =
      functions_[code_key(code) + binary.info.machine_code];
  if (!loaded && binary.info.is_launcher)
    loaded = UnusedLaunchers::all().take(context_.id(), binary.info);
  if (loaded) return *loaded;
  const auto* call = code.get_if<LibraryCall>();
  if (call != nullptr && is_built_in_library(call->library))
    reject("it is a call of {}, which your program should make itself", call->library);
  loaded = call != nullptr ? runtime::load_library_function(call->library, code.entry)
                           : context_->driver().load(binary.bytes(), binary.info);
  return *loaded;
}

void DeviceState::stock_scratch(const std::string& key, std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (!spare_scratch_.contains(key)) spare_scratch_.emplace(key, context_->allocate_zeros(bytes));
}

runtime::Address DeviceState::scratch(StreamState& stream, const std::string& key,
                                      std::uint64_t bytes, const AllocateZeros& allocate) {
  runtime::Owned& memory = stream.scratch[key];
  if (!memory && allocate) memory = allocate(bytes);
  if (!memory) {
    const std::scoped_lock lock(mutex_);
    memory = std::move(spare_scratch_[key]);
    if (!memory) memory = context_->allocate_zeros(bytes);
  }
  return runtime::as_address(memory.get());
}

}  // namespace kjit::op
