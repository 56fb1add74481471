#pragma once

#include <optional>
#include <string>

#include "cache/measurement_store.hpp"
#include "protocol/messages.hpp"

namespace kjit::server {

// Answers the requests about measurements. It belongs to the disk thread.
class MeasurementLog {
 public:
  explicit MeasurementLog(std::string folder) : folder_(std::move(folder)) {}

  protocol::Done handle(const protocol::RecordMeasurements& request);
  protocol::MeasurementList handle(const MeasurementQuery& query);

 private:
  cache::MeasurementStore& store();

  std::string folder_;
  std::optional<cache::MeasurementStore> store_;
};

}  // namespace kjit::server
