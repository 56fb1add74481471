#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kjit/client.hpp"
#include "kjit/sweep/bundle.hpp"
#include "kjit/sweep/dry_run.hpp"
#include "kjit/sweep/history.hpp"
#include "kjit/sweep/results.hpp"
#include "kjit/sweep/terms.hpp"

// Runs sweeps from C++, as `kjit sweep` does. It needs C++17; docs/reference/sweep-api.md has an
// example.
namespace kjit::sweep {

enum class Stage : std::uint8_t {
  compiling,   // with `compile_only`
  checking,    // checking and screening each configuration
  confirming,  // timing a problem's fastest configurations against each other
};

std::string_view to_string(Stage stage);

// Follows a sweep while it runs. Its functions are called on the thread that runs the sweep.
class Observer {
 public:
  virtual ~Observer() = default;

  // Something that a person should know, such as that there is no GPU.
  virtual void note(const std::string& /*line*/) {}

  // `finished` and `total` count configurations, over all the problems.
  virtual void progress(Stage /*stage*/, std::size_t /*finished*/, std::size_t /*total*/) {}

  // The verdict is provisional: a control that fails on a later problem voids it.
  virtual void problem_finished(const ProblemResult& /*problem*/) {}

  // A large `compile_only` sweep offers each problem's results here, a batch at a time. If this
  // returns true, the sweep keeps only the first few of each kernel and status, and counts the rest
  // in ProblemResult::omitted. Its memory then does not grow with its size.
  virtual bool take_results(const ProblemResult& /*batch*/) { return false; }

  // The sources, headers and data files that the run read, and the headers that a failed compile
  // did not find. It is called last, even if the run fails.
  virtual void files_read(const FileDigests& /*by_absolute_path*/) {}
};

// Asks a running sweep to stop. Any thread or signal handler may call `request`.
class Cancellation {
 public:
  void request() noexcept { requested_ = true; }
  bool is_requested() const noexcept { return requested_; }

 private:
  std::atomic<bool> requested_{false};
};

// How to run a sweep this time. The observer and the cancellation must outlive the run.
struct RunOptions {
  Observer* observer = nullptr;
  const Cancellation* cancellation = nullptr;
  std::uint32_t device = 0;      // among the back end's devices
  bool resume = false;           // reuse stored measurements that still hold
  std::optional<Shard> shard{};  // run only this shard, for `kjit merge`
  bool time_oracles = false;     // fill in Result::oracle_us for each kernel's best
  bool check_only = false;       // time nothing; a problem fails if any of its configurations does
};

// As `Observer::files_read` gets it; empty if the file cannot be read. An archive of tensors is not
// read, and its digest changes whenever it is saved.
std::string digest_of_file(const std::string& path);

struct LoadedSweep;

// A sweep file or a T1 file, parsed and checked. It never changes, so copies are cheap and several
// threads may run it at once. Each run makes its own connection to kjitd, and reads the kernels'
// sources again.
class Sweep {
 public:
  // These throw a FileError at the first mistake in the file or in an override.
  static Sweep file(const std::string& path, const SweepOptions& options = {});
  // `path` names it in messages, and relative paths in the text start from that path's folder.
  static Sweep text(std::string_view text, const std::string& path = "sweep.toml",
                    const SweepOptions& options = {});

  const std::string& name() const;
  // The names of its problems' dimensions, each once.
  std::vector<std::string> dimensions() const;
  // Its own file, those that it includes and its kernels' sources, as they are now.
  FileDigests files() const;
  // What the file asks for and will not get. A run's results repeat these.
  const std::vector<std::string>& warnings() const;

  // Compiles, checks and times the configurations. One that fails gets its status, and the rest go
  // on. A cancelled run throws an Error with the code `cancelled`; what it had timed is stored, for
  // `resume`.
  SweepResult run(const RunOptions& options = {}) const;
  // The same on a device that is open already. It changes the device's time limit to the sweep's.
  SweepResult run(Device& device, const RunOptions& options = {}) const;

  // Runs the search with a T4 file's times in place of a device's. Nothing is compiled or stored.
  SweepResult replay(const std::string& t4_path) const;

  // Counts the configurations and the memory that they need, and runs nothing.
  std::vector<ProblemCounts> dry_run(std::uint32_t device = 0) const;

  // For kjit's own commands.
  const LoadedSweep& loaded() const { return *loaded_; }
  Sweep unprobed_and_unstored() const;

 private:
  explicit Sweep(std::shared_ptr<const LoadedSweep> loaded) : loaded_(std::move(loaded)) {}

  std::shared_ptr<const LoadedSweep> loaded_;
};

}  // namespace kjit::sweep
