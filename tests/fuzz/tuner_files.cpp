#include <cmath>

#include "base/text.hpp"
#include "sweep/run/replay.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/planning.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/gzip.hpp"

namespace kjit::fuzz {
namespace {

void replay_t4(std::string_view t4) {
  static const spec::SweepSpec spec = spec::parse_t1(seed_file("space.t1.json"), "space.t1.json");
  const sweep::SweepResult replay = sweep::replay_sweep(spec, ScratchFile(t4).path(), {});
  for (const sweep::Result& result : replay.problems.at(0).results) {
    const double time_us = result.timing ? result.timing->median_us : 0;
    require((result.status == sweep::Status::ok) == (time_us > 0 && std::isfinite(time_us)),
            "just the correct configurations have a time");
  }
}

}  // namespace

void fuzz_tuner_files(std::string_view input) {
  if (!contains(input, "KernelSpecification")) return replay_t4(input);
  plan_if_small(spec::parse_t1(input, source_path("tests/fuzz/seeds/input.json")));
}

Seeds tuner_files_seeds() {
  const std::string t1 = seed_file("space.t1.json");
  const std::string t4 = seed_file("times.t4.json");
  return {t1, replace_all(replace_all(t1, "ProblemSize[0]", "64"), "ProblemSize", "Unused"), t4,
          test::gzipped(t4)};
}

}  // namespace kjit::fuzz
