#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kjit::fuzz {

using Seeds = std::vector<std::string>;

// Reads any bytes as one kind of input. `run` refuses them by throwing an Error; any other
// exception is a finding.
struct Target {
  std::string_view name;
  void (*run)(std::string_view input);
  Seeds (*seeds)();

  bool accepts(std::string_view input) const;
};

std::span<const Target> targets();

void fuzz_binary_metadata(std::string_view input);
void fuzz_cache_archives(std::string_view input);
void fuzz_expressions(std::string_view input);
void fuzz_frames(std::string_view input);
void fuzz_host_code(std::string_view input);
void fuzz_npy(std::string_view input);
void fuzz_sweep_files(std::string_view input);
void fuzz_tuner_files(std::string_view input);

Seeds binary_metadata_seeds();
Seeds cache_archives_seeds();
Seeds expressions_seeds();
Seeds frames_seeds();
Seeds host_code_seeds();
Seeds npy_seeds();
Seeds sweep_files_seeds();
Seeds tuner_files_seeds();

}  // namespace kjit::fuzz
