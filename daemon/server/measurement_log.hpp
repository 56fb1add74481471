#pragma once

#include <string>

#include "cache/measurement_store.hpp"
#include "daemon/server/store_keeper.hpp"
#include "protocol/messages.hpp"

namespace kjit::server {

// Answers the requests about measurements. It belongs to one thread.
class MeasurementLog {
 public:
  explicit MeasurementLog(const std::string& folder) : keeper_(folder + "/measurements.db") {}

  protocol::Done handle(const protocol::RecordMeasurements& request);
  protocol::MeasurementList handle(const MeasurementQuery& query);

 private:
  StoreKeeper<cache::MeasurementStore> keeper_;
};

}  // namespace kjit::server
