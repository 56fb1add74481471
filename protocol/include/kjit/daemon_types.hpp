#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace kjit {

struct DaemonStatus {
  std::string version{};
  std::int32_t pid = 0;
  std::string socket{};
  std::string log{};
  std::chrono::seconds uptime{};
  std::uint32_t clients = 0;
  std::uint32_t compile_slots = 0;  // how many compiles can run at once
  std::uint32_t compile_workers = 0;
  std::uint32_t device_workers = 0;
  std::uint32_t queued_compiles = 0;
  // Since the daemon started:
  std::uint64_t compiled = 0;  // variants
  std::uint64_t programs = 0;  // compiler runs; one run may compile several variants
  std::uint64_t precompiled_header_uses = 0;
  std::uint64_t cache_hits = 0;
  std::vector<std::string> notices{};  // recent warnings, such as a damaged database
};

struct CacheStats {
  std::string path{};
  std::uint64_t entries = 0;
  std::uint64_t stored_bytes = 0;
  std::uint64_t limit_bytes = 0;
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::chrono::microseconds time_saved{};
};

struct CacheEntry {
  std::string fingerprint{};
  std::string source{};
  std::string entry{};
  std::string target{};
  std::uint64_t binary_bytes = 0;  // 0 for a cached compile error
  std::uint64_t hits = 0;
  std::chrono::seconds last_used{};  // since the Unix epoch
};

struct CacheChange {
  std::uint64_t examined = 0;
  std::uint64_t changed = 0;  // entries removed, exported or imported
  std::uint64_t damaged = 0;
};

}  // namespace kjit
