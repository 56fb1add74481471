#pragma once

#include <string>

#include "cache/measurement_store.hpp"
#include "daemon/server/managed_store.hpp"
#include "protocol/messages.hpp"

namespace kjit::server {

// Answers the requests about measurements. Only one thread may use it.
class MeasurementLog {
 public:
  explicit MeasurementLog(const std::string& folder) : store_(folder + "/measurements.db") {}

  protocol::Done handle(const protocol::RecordMeasurements& request);
  protocol::MeasurementList handle(const MeasurementQuery& query);
  CacheChange handle(const protocol::PruneMeasurements& request);

 private:
  ManagedStore<cache::MeasurementStore> store_;
};

}  // namespace kjit::server
