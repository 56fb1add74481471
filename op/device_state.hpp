#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "kjit/op.hpp"
#include "op/catalog.hpp"
#include "runtime/callers_context.hpp"

namespace kjit::op {

// A stream. The per-thread default stream, and `host`, have one handle for all threads, so for
// those it also has the thread.
using StreamId = std::pair<runtime::Stream, std::thread::id>;

// What one Op keeps in one context: its loaded kernels, and its scratch. Any thread may use it.
class DeviceState {
 public:
  struct StreamState {
    std::mutex mutex;  // held for a launch, so that two threads' steps never interleave
    std::map<std::string, runtime::Owned> scratch;
  };

  // Takes the calling thread's current context.
  explicit DeviceState(Backend backend) : context_(backend) {}

  const runtime::CallersContext& context() const { return context_; }

  StreamId id_of(runtime::Stream stream) const;
  StreamState& state_of(const StreamId& stream);

  runtime::Function& function(const Code& code, const Binary& binary);

  // Keeps one buffer ready, so that the first stream to ask for it need not allocate.
  void stock_scratch(const std::string& key, std::uint64_t bytes);
  // Call with the stream's mutex held.
  runtime::Address scratch(StreamState& stream, const std::string& key, std::uint64_t bytes,
                           const AllocateZeros& allocate);

 private:
  runtime::CallersContext context_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<runtime::Function>> functions_;
  std::map<StreamId, StreamState> streams_;
  std::map<std::string, runtime::Owned> spare_scratch_;  // null once a stream has taken it
};

}  // namespace kjit::op
