#pragma once

#include <string>
#include <vector>

// Finds what pip and conda have installed, without running either.
namespace kjit::compile {

// The folders of virtual environments, conda environments and Python installations: the active ones
// first, then those on PATH, then those in the usual places.
std::vector<std::string> environment_prefixes();

// The folders that Python would import packages from.
std::vector<std::string> package_folders();

struct Torch {
  static Torch find();

  // PyTorch's two include folders, and Python's. There are always three, so that a manifest means
  // the same everywhere. Those that are not installed are paths that do not exist.
  std::vector<std::string> include_dirs;
  // Installing or removing PyTorch changes one of these folders.
  std::vector<std::string> watched;
};

}  // namespace kjit::compile
