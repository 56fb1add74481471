#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "kjit/measure_types.hpp"
#include "spec/plan/scratch.hpp"

namespace kjit::sweep {

// Finds which of a configuration's scratch buffers kjit must zero before every launch. That is any
// whose contents matter, unless the kernel puts its zeros back.
class ScratchProbe {
 public:
  // Checks the configuration with some of its scratch zeroed before each launch, and some poisoned.
  using RunCheck = std::function<CheckReport(const spec::BufferNames& zeroed,
                                             const spec::BufferNames& poisoned)>;

  struct Finding {
    CheckReport report;  // of a check that gave the kernel all the zeros that it needs
    spec::BufferNames zeroed{};
  };

  // Throws if the kernel faults even on zeros.
  Finding run(const std::string& kernel, const spec::BufferNames& scratch, const RunCheck& check);

 private:
  // What a kernel's earlier configurations showed.
  struct Siblings {
    bool needed_zeros = false;        // the latest one
    std::set<std::string> ignored{};  // poison in these has done no harm
    std::set<std::string> fatal{};    // poison in these has caused a fault or a hang
  };

  std::map<std::string, Siblings> kernels_;
};

}  // namespace kjit::sweep
