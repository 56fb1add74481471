#pragma once

#include <string>
#include <vector>

#include "op/catalog.hpp"

// The file that `kjit bundle` writes. docs/reference/storage.md describes its format.
namespace kjit::op {

// From the results of one sweep.
struct BundlePart {
  std::string sweep_file;  // its key in `texts`
  spec::SweepTexts texts;
  std::string untuned_loss;  // in words
  Catalog catalog;
};

struct Bundle {
  std::vector<BundlePart> parts;  // at least one, and all for one back end
};

std::string write_bundle(const Bundle& bundle);

// Throws, with `name`, if the bytes are not a bundle, are damaged, or have a newer format. A binary
// is decompressed only when it is asked for.
Bundle read_bundle(std::string bytes, const std::string& name);

}  // namespace kjit::op
