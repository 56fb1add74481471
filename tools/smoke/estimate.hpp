#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

// A training step of a mixture-of-experts transformer, as work for the measured operators.
namespace kjit::smoke {

struct Model {
  double width, layers, heads, experts, active_experts, expert_width, vocabulary, batch, sequence;

  double parameters() const;
  double tokens() const { return batch * sequence; }
};

Model read_model(const std::string& path);

// Each operator's rate per microsecond: FLOP for a GEMM, and bytes for the others.
using Rates = std::map<std::string, double>;

struct Component {
  std::string name;
  double time_ms;
};

// Each component's time is its work divided by its operators' rates. Empty if a rate is missing.
std::vector<Component> estimate_step(const Model& model, const Rates& rates);

}  // namespace kjit::smoke
