#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "op/catalog.hpp"
#include "runtime/callers_context.hpp"

namespace kjit::op {

// The per-thread default stream, and `host`, have one handle for all threads.
bool is_per_thread(Backend backend, runtime::Stream stream);

// A stream, and its thread if it `is_per_thread`.
using StreamId = std::pair<runtime::Stream, std::thread::id>;

// Who provides scratch buffers. The caller may always give some.
enum class Scratch : std::uint8_t { own, callers };

// What one Op keeps in one context: its loaded kernels, and its scratch. Any thread may use it.
class DeviceState {
 public:
  struct StreamState {
    std::mutex mutex;  // held for a launch, so that two threads' steps never interleave
    std::map<std::string, runtime::Owned> scratch;
  };

  // Takes the calling thread's current context.
  explicit DeviceState(Backend backend, Scratch scratch = Scratch::own);

  const runtime::CallersContext& context() const { return context_; }

  StreamId id_of(runtime::Stream stream) const;
  StreamState& state_of(const StreamId& stream);

  runtime::Function& function(const Code& code, const Binary& binary);

  // Keeps one buffer ready, so that the first stream to ask for it need not allocate.
  void stock_scratch(const std::string& key, std::uint64_t bytes);
  // Call with the stream's mutex held.
  runtime::Address scratch(StreamState& stream, const std::string& key, std::uint64_t bytes);

 private:
  Scratch scratch_;
  runtime::CallersContext context_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<runtime::Function>> functions_;
  std::map<StreamId, StreamState> streams_;
  std::map<std::string, runtime::Owned> spare_scratch_;  // null once a stream has taken it
};

}  // namespace kjit::op
