#pragma once

// Makes a launcher's calls to the CUDA or HIP runtime fit kjit's timing, which records the work
// once in a graph and replays it.
//
// The launcher is compiled so that its default stream is the per-thread one, which can be recorded.
// Synchronising is skipped while recording. Allocations come from a pool, since the graph goes on
// using them. A call that cannot be replayed is an error, but only once the launcher is to be
// timed, so a reference may make any call.
#include <map>
#include <set>
#include <string>

#ifdef __HIP__
#define KJIT_GPU(name) hip##name
#define KJIT_GPU_PREFIX "hip"
#else
#define KJIT_GPU(name) cuda##name
#define KJIT_GPU_PREFIX "cuda"
#endif

namespace kjit_launcher {

using Stream = KJIT_GPU(Stream_t);
using Status = KJIT_GPU(Error_t);
using CopyKind = KJIT_GPU(MemcpyKind);
inline constexpr Status success = KJIT_GPU(Success);

inline Stream stream() { return KJIT_GPU(StreamPerThread); }

struct State {
  ~State() {
    for (const auto& [address, bytes] : allocations) static_cast<void>(KJIT_GPU(Free)(address));
  }

  bool is_recording = false;
  std::string untimable_call;
  std::map<void*, size_t> allocations;
  std::multimap<size_t, void*> unused;
  std::set<std::string> uploads;  // copies of host data, which a graph reads each time it runs
  KJIT_GPU(Event_t) event = nullptr;
};
inline State state;

template <class Type>
Status allocate(Type** address, size_t bytes) {
  if (const auto found = state.unused.find(bytes); found != state.unused.end()) {
    *address = static_cast<Type*>(state.unused.extract(found).mapped());
    return success;
  }
  void* fresh = nullptr;
  const Status status = KJIT_GPU(Malloc)(&fresh, bytes);
  if (fresh != nullptr) state.allocations[fresh] = bytes;
  *address = static_cast<Type*>(fresh);
  return status;
}
template <class Type>
Status allocate_async(Type** address, size_t bytes, Stream = nullptr) {
  return allocate(address, bytes);
}

inline Status release(void* address) {
  const auto found = state.allocations.find(address);
  if (found == state.allocations.end()) return KJIT_GPU(Free)(address);
  state.unused.emplace(found->second, address);
  return success;
}
inline Status release_async(void* address, Stream = nullptr) { return release(address); }

inline Status synchronize_device() {
  return state.is_recording ? success : KJIT_GPU(DeviceSynchronize)();
}
inline Status synchronize_stream(Stream queue) {
  return state.is_recording ? success : KJIT_GPU(StreamSynchronize)(queue);
}

inline Status fill(void* to, int byte, size_t bytes) {
  return KJIT_GPU(MemsetAsync)(to, byte, bytes, stream());
}

inline Status untimable(const char* call, Status status = success) {
  state.untimable_call = std::string(KJIT_GPU_PREFIX) + call;
  return status;
}

// Work in the launcher's own stream would not wait for kjit's, which fills the buffers.
inline Status own_stream(const char* call, Status status) {
  return untimable(call, status == success ? synchronize_stream(stream()) : status);
}

inline bool is_on_device(const void* address) {
#ifdef __HIP__
  hipPointerAttribute_t attributes{};
  if (hipPointerGetAttributes(&attributes, address) != success)
    static_cast<void>(hipGetLastError());
#else
  cudaPointerAttributes attributes{};
  cudaPointerGetAttributes(&attributes, address);
#endif
  return attributes.type == KJIT_GPU(MemoryTypeDevice);
}

inline const void* lasting(const void* from, size_t bytes) {
  if (!state.is_recording || is_on_device(from)) return from;
  return state.uploads.emplace(static_cast<const char*>(from), bytes).first->data();
}

inline Status copy_async(void* to, const void* from, size_t bytes, CopyKind kind,
                         Stream queue = nullptr) {
  if (bytes > 0 && !is_on_device(to)) untimable("Memcpy to the host");
  return KJIT_GPU(MemcpyAsync)(to, lasting(from, bytes), bytes, kind, queue);
}
inline Status copy(void* to, const void* from, size_t bytes, CopyKind kind) {
  const Status status = copy_async(to, from, bytes, kind);
  return status == success ? synchronize_stream(stream()) : status;
}

template <class Symbol>
Status copy_to_symbol(const Symbol& symbol, const void* from, size_t bytes, size_t offset = 0,
                      CopyKind kind = KJIT_GPU(MemcpyHostToDevice), Stream queue = nullptr) {
  return KJIT_GPU(MemcpyToSymbolAsync)(symbol, lasting(from, bytes), bytes, offset, kind, queue);
}

template <class Symbol, class... Rest>
Status copy_from_symbol(void* to, const Symbol& symbol, Rest... rest) {
  return untimable("MemcpyFromSymbol", KJIT_GPU(MemcpyFromSymbol)(to, symbol, rest...));
}

inline std::string describe(Status status) {
  return status == success ? "" : KJIT_GPU(GetErrorString)(status);
}

inline Status make_wait(Stream later, Stream earlier) {
  Status status = success;
  if (state.event == nullptr)
    status = KJIT_GPU(EventCreateWithFlags)(&state.event, KJIT_GPU(EventDisableTiming));
  if (status == success) status = KJIT_GPU(EventRecord)(state.event, earlier);
  return status == success ? KJIT_GPU(StreamWaitEvent)(later, state.event, 0) : status;
}

// Orders what `call` queues after the work in kjit's stream, and before its next.
template <class Call>
std::string run_on(void* queue, Call call) {
  const auto outer = static_cast<Stream>(queue);
  KJIT_GPU(StreamCaptureStatus) capture{};
  Status status = KJIT_GPU(StreamIsCapturing)(outer, &capture);
  state.is_recording = capture != KJIT_GPU(StreamCaptureStatusNone);
  const auto refusal = [] {
    return !state.is_recording || state.untimable_call.empty()
               ? ""
               : "it calls " + state.untimable_call +
                     ", so its work cannot be recorded and timed; move that call out of the "
                     "launcher";
  };
  if (!refusal().empty()) return refusal();
  if (status == success) status = make_wait(stream(), outer);
  if (status != success) return describe(status);
  const std::string failure = call();
  const Status launched = KJIT_GPU(GetLastError)();
  status = make_wait(outer, stream());
  if (!refusal().empty()) return refusal();
  if (launched != success) return describe(launched) + (failure.empty() ? "" : ", and " + failure);
  return failure.empty() ? describe(status) : failure;
}

}  // namespace kjit_launcher

// The device pass only parses host code, and some of these names are device functions too.
#if !defined(__CUDA_ARCH__) && !defined(__HIP_DEVICE_COMPILE__)
#include <kjit/redirected_calls.h>
#endif
