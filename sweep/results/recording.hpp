#pragma once

#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"

namespace kjit::sweep {

// The measurements of a T4 file.
struct Recording {
  struct Row {
    Settings configuration;
    Status status;
    std::string message{};
    double time_us = 0;
  };

  std::string device;  // where the file says
  bool has_cpu_times;  // kjit wrote it, from the host back end
  std::vector<Row> rows;
};

Recording parse_recording(std::string_view text);

// It may be gzipped.
Recording read_recording(const std::string& path);

}  // namespace kjit::sweep
