#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "kjit/measure_types.hpp"

namespace kjit::sweep {

// What a stored record is about: the columns of the measurements table that queries filter on.
struct RecordSubject {
  std::string job{};
  std::string device{};
  std::string problem{};
  std::string kernel{};
  std::string params{};

  static RecordSubject of(const Measurement& row) {
    return {row.job, row.device, row.problem, row.kernel, row.params};
  }

  Measurement row(std::string key, std::string_view status, double time_us,
                  std::string details) const {
    return {std::move(key),    job, device, problem, kernel, params, std::string(status), time_us,
            std::move(details)};
  }
};

}  // namespace kjit::sweep
