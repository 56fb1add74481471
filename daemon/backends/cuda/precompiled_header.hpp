#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "daemon/compile/compiler.hpp"

namespace kjit::backends::cuda {

// Decides when a worker's one precompiled header is made and used. NVRTC trusts its own blindly,
// and opens no header while it uses one. So every file behind it is checked here before each use,
// and goes into the manifest as if the compiler had read it.
//
// One is made the second time in a row that a source opens with the same large includes. Macros
// that those headers never mention are defined after it, so that a sweep over them can share it.
class PrecompiledHeader {
 public:
  struct Plan {
    bool creates;
    std::string option;
    std::string unit;
  };

  // Nothing where this job is best compiled plainly.
  std::optional<Plan> plan(const compile::Job& job);

  // Call after any compile that succeeded. False where one that made a header must be done again
  // plainly, since a macro that was defined late may have mattered earlier.
  bool learn(const compile::Job& job, bool created);

  // NVRTC did not make the header after all.
  void discard(bool try_again) {
    made_.reset();
    pays_ = try_again;
  }

 private:
  // The inode counts because #pragma once goes by it.
  struct Input {
    static Input of(const compile::Job& job, const std::string& path);

    cache::Observation served;
    std::uint64_t device;
    std::uint64_t inode;

    bool operator==(const Input&) const = default;
  };

  struct Made {
    cache::Fingerprint key;
    std::map<std::string, Input> files;
  };

  void remember_headers(const compile::Job& job);
  bool may_affect_headers(const NamedValue& define);
  bool is_current(const compile::Job& job) const;

  cache::Fingerprint opening_;      // of the last source that compiled, with its options
  std::vector<std::string> texts_;  // what that compile read
  bool pays_ = false;
  bool users_paste_tokens_ = false;
  std::optional<std::unordered_set<std::string_view>> identifiers_;  // in `texts_`
  std::vector<NamedValue> late_;
  cache::Fingerprint planned_key_;
  std::optional<Made> made_;
};

}  // namespace kjit::backends::cuda
