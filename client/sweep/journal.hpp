#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/sweep/catalog.hpp"
#include "client/sweep/results.hpp"
#include "kjit/client.hpp"

namespace kjit::sweep {

// Stores results as they finish, and finds them again for --resume. A key covers all that could
// change a result, so one that is found is one that still holds.
class Journal {
 public:
  Journal(Client& client, Catalog& catalog, const SweepSpec& spec, const DeviceInfo& device)
      : client_(client), catalog_(catalog), spec_(spec), device_(device) {}

  // It waits for the configuration's code.
  std::string key_of(const Configuration& configuration);

  // Results wait here until `flush`.
  void note(const std::string& key, const Problem& problem, const Result& result);
  void note_verdict(const std::vector<std::string>& keys, const ProblemResult& verdict);
  void note_run(const SweepResult& sweep);  // and its winners
  void flush();

  std::vector<Measurement> winners_of(const Problem& problem, const ProblemResult& verdict);

  std::optional<Result> find(const std::string& key);
  std::optional<ProblemResult> find_verdict(const std::vector<std::string>& keys,
                                            const ProblemResult& unfinished);

  // Why measurements could not be stored or read, if so. The sweep goes on without.
  const std::string& trouble() const { return trouble_; }

 private:
  std::string describe_code(const Steps& steps);
  const std::string& digest_of_file(const std::string& path);
  double limit_us() const {
    return std::chrono::duration<double, std::micro>(spec_.timeout).count();
  }
  std::optional<std::string> stored_details(const std::string& key);

  Client& client_;
  Catalog& catalog_;
  const SweepSpec& spec_;
  const DeviceInfo& device_;
  std::map<std::string, std::string> file_digests_;
  std::vector<Measurement> pending_;
  std::string trouble_;
};

}  // namespace kjit::sweep
