#pragma once

#include <map>
#include <string>
#include <vector>

#include "spec/plan/plan.hpp"
#include "sweep/results/recording.hpp"

namespace kjit::sweep {

// Finds where a guided search should begin, from times on other shapes or devices.
class WarmStart {
 public:
  // `sources` are as SweepOptions::start_from. Throws if a file has no times for any kernel.
  WarmStart(const spec::Planning& planning, const std::vector<std::string>& sources,
            const DeviceInfo& device);

  // With "history" among the sources, later problems start from this one too.
  void add_finished(const ProblemResult& problem);

  // The space's most promising points, best first. If there are sources and none has any, `sweep`
  // gets a warning.
  std::vector<spec::Point> points(const spec::KernelSpace& space, const spec::Problem& problem,
                                  SweepResult& sweep) const;

 private:
  // One kernel's times on one shape and device.
  struct EarlierTimes {
    Settings subject{};  // all that its rows name besides the parameters
    std::map<std::string, std::pair<Settings, double>> by_params{};
  };

  // Returns false if no row is of any kernel.
  bool add(const std::vector<Recording::Row>& rows);

  const spec::SweepSpec& spec_;
  bool has_sources_;
  bool uses_history_ = false;
  std::map<const spec::KernelDecl*, std::vector<EarlierTimes>> earlier_;
};

}  // namespace kjit::sweep
