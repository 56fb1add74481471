#pragma once

#include <map>
#include <optional>
#include <string>

#include "kjit/client.hpp"
#include "spec/plan/configuration.hpp"
#include "sweep/check/mismatch.hpp"
#include "sweep/compile/compiled_kernels.hpp"

namespace kjit::sweep {

std::string contents_of(const AnyBuffer& buffer);

// Turns plans into buffers, launches and reference outputs on a device. Configurations share those
// that have the same key. After a fault, all of them are made again.
class Workspace {
 public:
  Workspace(Client& client, Device& device, CompiledKernels& kernels,
            std::chrono::milliseconds timeout);

  Launch launch(const spec::Configuration& configuration);

  // Empty where it has none. Throws `bad_reference` where the reference fails.
  Reference reference(const spec::Configuration& configuration);

  // Why a launch that matches `reference(configuration)` might still be wrong: a line for each
  // output whose comparison could not fail.
  std::vector<std::string> weaknesses(const spec::Configuration& configuration);

  // Its launch and reference on other random inputs. It has the same inputs if they are not random,
  // or if its reference is a file.
  Recheck with_fresh_inputs(const spec::Configuration& configuration);

  // Launches it once more, on new outputs, and compares these on the CPU.
  std::vector<Mismatch> find_mismatches(const spec::Configuration& configuration,
                                        const std::vector<std::string>& outputs);

  // What a buffer holds before any set-up or launch.
  std::string initial_contents(const spec::PlannedBuffer& planned);

  // How long its reference takes on the CPU; 0 unless it is a CPU oracle.
  double oracle_us(const spec::Configuration& configuration);

  // What to try if the configuration faults; empty if kjit has no advice.
  std::string hint_for_fault(const spec::Configuration& configuration);

  // Frees what has not been used since the last call.
  void trim();
  void clear();

 private:
  using Buffers = std::map<std::string, AnyBuffer>;  // by name

  struct Entry {
    Buffers buffers;
    bool used = true;  // since the last trim()
  };

  template <class Make>
  const Buffers& cached(const std::string& key, Make make);
  template <class Work>
  auto with_long_timeout(Device& device, Work work);

  AnyBuffer make_buffer(const spec::PlannedBuffer& planned);
  const Buffers& expected_values(const spec::Configuration& configuration);
  const Criterion& criterion(const spec::Configuration& configuration, const std::string& output);
  template <class Described>
  spec::Data given_contents(const Described& described, const BufferSpec& spec);
  Buffers prepare(const spec::Configuration& configuration);
  Buffers compute_expected(const spec::Configuration& configuration);
  Device& oracle();
  Launch copy_to_host(const spec::Configuration& configuration, const Buffers& inputs);
  Buffers compute_on_host(const spec::Configuration& configuration, const Buffers& inputs);
  Buffers buffers_for(const spec::Configuration& configuration, const LaunchPlan& plan);
  Launch bind(const LaunchPlan& plan, const Buffers& buffers);

  Client& client_;
  Device& device_;
  CompiledKernels& kernels_;
  std::chrono::milliseconds timeout_;
  std::optional<Device> oracle_;
  std::uint64_t restarts_ = 0;
  std::map<std::string, Entry> entries_;
  std::map<std::string, Criterion> criteria_;
  std::map<std::string, Error> failed_;  // set-ups and references, which are not tried twice
};

}  // namespace kjit::sweep
