#include "op/device_state.hpp"

#include "base/reject.hpp"
#include "runtime/library_function.hpp"

namespace kjit::op {

StreamId DeviceState::id_of(runtime::Stream stream) const {
  constexpr runtime::Address per_thread_stream = 2;  // in CUDA and in HIP
  const bool is_per_thread =
      context_.backend() == Backend::host || runtime::as_address(stream) == per_thread_stream;
  return {stream, is_per_thread ? std::this_thread::get_id() : std::thread::id()};
}

DeviceState::StreamState& DeviceState::state_of(const StreamId& stream) {
  const std::scoped_lock lock(mutex_);
  return streams_[stream];
}

runtime::Function& DeviceState::function(const Code& code, const Binary& binary) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<runtime::Function>& loaded =
      functions_[code_key(code) + binary.info.machine_code];
  if (loaded) return *loaded;
  const auto* call = code.get_if<LibraryCall>();
  if (call != nullptr && is_vendor_library(call->library))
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
