#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "daemon/compile/compiler.hpp"

namespace kjit::backends::cuda {

// Decides when to create and use a worker's precompiled header; each worker has at most one. NVRTC
// never checks that a precompiled header is up to date, and does not open the files in it. So this
// class checks those files before each use, and adds them to the manifest.
//
// A source's preamble is its leading directives, through the last #include. A header is created
// when two compiles in a row have the same preamble, and it includes enough text. Macros that the
// included files never mention are "late": they are defined after the precompiled part, so that a
// sweep over them can share one header.
class PrecompiledHeader {
 public:
  struct Plan {
    bool creates;
    std::string option;
    std::string unit;
  };

  // Returns nullopt if the job should be compiled without a precompiled header.
  std::optional<Plan> plan(const compile::Job& job);

  // Call after every successful compile. Returns false if a compile that created a header must be
  // repeated without one, because a late macro may have affected the included files.
  bool record_compile(const compile::Job& job, bool created);

  // Call if NVRTC failed to create the header.
  void discard(bool try_again) {
    created_.reset();
    worthwhile_ = try_again;
  }

 private:
  // Includes the inode, because #pragma once identifies files by it.
  struct Input {
    static Input of(const compile::Job& job, const std::string& path);

    cache::Observation served;
    std::uint64_t device;
    std::uint64_t inode;

    bool operator==(const Input&) const = default;
  };

  struct CreatedHeader {
    cache::Fingerprint key;
    std::map<std::string, Input> files;
  };

  void remember_headers(const compile::Job& job);
  bool may_affect_headers(const NamedValue& define);
  bool is_current(const compile::Job& job) const;

  cache::Fingerprint preamble_;     // of the last source that compiled, with its options
  std::vector<std::string> texts_;  // the files that this source included
  bool worthwhile_ = false;
  bool user_code_pastes_tokens_ = false;
  std::optional<std::unordered_set<std::string_view>> identifiers_;  // in `texts_`
  std::vector<NamedValue> late_defines_;
  cache::Fingerprint planned_key_;
  std::optional<CreatedHeader> created_;
};

}  // namespace kjit::backends::cuda
