#include "tests/fuzz/target.hpp"

#include <array>

#include "tests/fuzz/harness.hpp"

namespace kjit::fuzz {

bool Target::accepts(std::string_view input) const {
  return succeeds([&] { run(input); });
}

std::span<const Target> targets() {
  static constexpr std::array all{
      Target{"binary_metadata", fuzz_binary_metadata, binary_metadata_seeds},
      Target{"cache_archives", fuzz_cache_archives, cache_archives_seeds},
      Target{"expressions", fuzz_expressions, expressions_seeds},
      Target{"frames", fuzz_frames, frames_seeds},
      Target{"host_code", fuzz_host_code, host_code_seeds},
      Target{"npy", fuzz_npy, npy_seeds},
      Target{"sweep_files", fuzz_sweep_files, sweep_files_seeds},
      Target{"tuner_files", fuzz_tuner_files, tuner_files_seeds}};
  return all;
}

}  // namespace kjit::fuzz
