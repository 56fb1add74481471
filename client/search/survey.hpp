#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/sweep/plan.hpp"

// What `kjit sweep --dry-run` finds out without running anything.
namespace kjit::sweep {

struct Count {
  double value = 0;
  bool is_exact = true;
};

struct Removal {
  std::string condition;
  Count removed;  // of those that the conditions before it left
};

struct KernelSurvey {
  std::string kernel{};
  Count raw{};
  std::vector<Removal> removals{};
  Count left{};
  std::size_t planned = 0;  // within the budget
  std::vector<std::string> notes{};
  std::uint64_t memory_bytes = 0;  // of its hungriest configuration, before rotation
};

struct ProblemSurvey {
  std::string name;
  Settings values;
  std::vector<KernelSurvey> kernels;
};

std::vector<ProblemSurvey> survey_sweep(const Planning& planning, const AnnounceConstant& announce);

std::string render_survey(const std::vector<ProblemSurvey>& problems);
std::string survey_to_json(const std::vector<ProblemSurvey>& problems);

}  // namespace kjit::sweep
