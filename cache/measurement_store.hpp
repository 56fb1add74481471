#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/database.hpp"
#include "cache/fingerprint.hpp"

namespace kjit::cache {

// What was measured. In a search, empty fields match everything.
struct Subject {
  std::string job{};
  std::string device{};
  std::string problem{};
  std::string kernel{};
};

struct StoredMeasurement {
  Fingerprint key{};
  Subject subject{};
  std::string params{};
  std::string status{};
  double time_us = 0;
  std::string details{};
  std::chrono::seconds recorded{};
};

// The user's measurements. Nothing here is ever evicted.
class MeasurementStore {
 public:
  explicit MeasurementStore(const std::string& path);

  // Stores all of them or none. Each replaces any measurement with the same key.
  void record(std::span<const StoredMeasurement> measurements);

  std::optional<StoredMeasurement> find(const Fingerprint& key);
  std::vector<StoredMeasurement> search(const Subject& subject, const std::string& status = "");

  // Copies in every row that can still be read from a damaged file, and returns how many.
  std::size_t salvage(const std::string& path);

 private:
  Database database_;
};

}  // namespace kjit::cache
