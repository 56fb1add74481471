#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "spec/plan/scope.hpp"

namespace kjit::dispatch {

// The configuration that was fastest on one shape.
struct Winner {
  sweep::Settings shape;
  std::string kernel;
  sweep::Settings params;
  double time_us = 0;
  bool checked = false;
  bool serves_other_shapes = true;  // false if it was wrong on some shape
};

struct Binary {
  KernelInfo info;
  std::function<std::string()> bytes;
};

// All that is needed to launch one sweep's winners on one model of GPU. It has only checked
// binaries.
struct Catalog {
  std::shared_ptr<const sweep::SweepSpec> spec;
  DeviceInfo device;
  std::vector<Winner> winners{};
  std::map<std::string, Binary> binaries{};  // these two are by `code_key`
  std::map<std::string, std::int64_t> constants{};
};

// It does not depend on the files that are on this machine.
std::string code_key(const Code& code);

// Removes what only a sweep needs: references, and data from files.
std::shared_ptr<const sweep::SweepSpec> for_launching(sweep::SweepSpec spec);

// Evaluates a winner's set-up and launch at a shape. Throws if its kernel's conditions exclude the
// shape.
sweep::Configuration configure_winner(const sweep::Planning& planning, const Winner& winner,
                                      const sweep::Settings& shape);

// A configuration that can be launched for a shape.
struct Pick {
  const Catalog* catalog;
  const Winner* winner;
  sweep::Configuration configuration;
  std::string layout{};  // of the data that its set-ups prepare for it; empty if there are none
};

// Gives `use` each winner that can run on the shape, nearest first, until it returns without
// throwing. Returns the reasons, if none is left.
std::optional<std::string> use_nearest(const std::vector<Catalog>& catalogs,
                                       const DeviceInfo& device, const sweep::Settings& shape,
                                       const std::function<void(Pick)>& use);

}  // namespace kjit::dispatch
