#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "sweep/compile/compiled_kernels.hpp"

namespace kjit::sweep {

// Runs configurations under NVIDIA's compute-sanitizer, in device workers of its own.
class Sanitizer {
 public:
  // Throws if the device is not CUDA's, or if compute-sanitizer is not installed.
  Sanitizer(Client& client, CompiledKernels& kernels, DeviceInfo device,
            std::chrono::milliseconds timeout);

  // For each configuration, the first finding of memcheck, racecheck or initcheck; empty if there
  // is none. Throws `unavailable` if the tool does not work even with no kernel to run.
  std::vector<std::string> run(const std::vector<const spec::Configuration*>& configurations);

  // memcheck's report on a configuration that faults, with its line and thread. Empty if it has
  // none.
  std::string locate_fault(const spec::Configuration& configuration);

 private:
  std::string run_tool(const std::string& tool,
                       const std::vector<const spec::Configuration*>& configurations);

  Client& client_;
  CompiledKernels& kernels_;
  DeviceInfo device_;
  std::chrono::milliseconds timeout_;
  std::string program_;
};

}  // namespace kjit::sweep
