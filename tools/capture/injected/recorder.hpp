#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <unordered_set>

#include "tools/capture/injected/allocations.hpp"
#include "tools/capture/injected/tensor_maps.hpp"
#include "tools/capture/kernel_name.hpp"
#include "tools/capture/recording.hpp"

namespace kjit::capture {

// A launch as the program gives it to the driver.
struct LaunchCall {
  std::string symbol{};
  void* function = nullptr;
  Geometry geometry{};
  runtime::Stream stream = nullptr;
  void** arguments = nullptr;
  void** extra = nullptr;
};

// A launch whose inputs have been saved.
struct PendingLaunch {
  RecordedLaunch launch;
  std::vector<runtime::Region> regions;  // of its buffers
  void* function;
  runtime::Stream stream;
};

// Saves launches of the requested kernels, from inside the program. It only reads the program's
// memory, and waits only for the stream of a launch that it saves. Any thread may call it.
class Recorder {
 public:
  explicit Recorder(Request request) : request_(std::move(request)), pattern_(request_.pattern) {}

  void add_cubin(std::string cubin);
  void add_tensor_map(const CuptiApi::TensorMapParameters& call) { tensor_maps_.add(call); }

  // Before the driver sees the launch. Returns nothing if the launch is not to be recorded.
  std::optional<PendingLaunch> begin(const LaunchCall& call);
  // After the driver has queued it.
  void finish(PendingLaunch pending);

 private:
  struct Kernel {
    bool is_wanted = false;
    std::unordered_set<std::size_t> seen_calls{};  // hashes
    std::set<std::string> shapes{};
    bool is_full = false;
  };

  bool is_wanted(const std::string& symbol);
  bool is_function(void* launched) const;
  std::vector<LaunchPlan::Argument> read_arguments(const LaunchCall& call) const;
  bool is_new_call(const RecordedLaunch& launch, const Allocations& allocations);
  void find_buffers(PendingLaunch& pending, Allocations& allocations) const;
  bool admit(const RecordedLaunch& launch);
  const std::string& cubin_of(void* function, const std::string& symbol);
  void save_variables(PendingLaunch& pending, const std::string& cubin) const;
  void note(const std::string& symbol, const std::string& text);

  const Request request_;
  const KernelPattern pattern_;
  const InspectionApi api_;
  TensorMaps tensor_maps_;

  // Never held while Python runs, since a thread that holds Python's lock may be waiting for it.
  std::recursive_mutex mutex_;
  std::deque<std::string> cubins_;
  std::map<std::pair<void*, std::string>, const std::string*> cubin_by_function_;
  std::map<std::string, Kernel> kernels_;
  std::size_t recorded_kernels_ = 0;
  std::uint64_t recorded_bytes_ = 0;
  std::set<std::string> notes_;
};

}  // namespace kjit::capture
