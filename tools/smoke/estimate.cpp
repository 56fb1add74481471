#include "tools/smoke/estimate.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "spec/file/documents.hpp"
#include "spec/file/limits.hpp"

namespace kjit::smoke {

// Two untied tables of embeddings, and in each layer attention, a router, experts and two norms.
double Model::parameters() const {
  return 2 * vocabulary * width +
         layers * width * (4 * width + experts + 2 * experts * expert_width + 4);
}

Model read_model(const std::string& path) {
  const spec::Documents documents(read_file(path, spec::max_sweep_file_bytes), path);
  const spec::Table& file = documents.root();
  file.allow_only(
      "width layers heads experts active_experts expert_width vocabulary batch sequence include");
  const auto size = [&](const char* key) {
    const spec::Field field = file.at(key);
    if (field.integer() < 1) field.location().fail("expected 1 or more");
    return static_cast<double>(field.integer());
  };
  const Model model{size("width"),      size("layers"),         size("heads"),
                    size("experts"),    size("active_experts"), size("expert_width"),
                    size("vocabulary"), size("batch"),          size("sequence")};
  if (model.active_experts > model.experts)
    file.at("active_experts").location().fail("there are not so many experts");
  return model;
}

std::vector<Component> estimate_step(const Model& model, const Rates& rates) {
  bool complete = true;
  const auto ms = [&](const std::string& name, double work) {
    complete &= rates.contains(name);
    return complete ? work / rates.at(name) / 1e3 : 0;
  };
  const auto gemms = [&](double products) {
    return ms("gemm_forward", 2 * products) + ms("gemm_grad_a", 2 * products) +
           ms("gemm_grad_b", 2 * products);
  };
  // Forward reads one fp16 tensor and writes one; backward reads two.
  const auto both_ways = [&](const std::string& name, double elements) {
    return ms(name + "_forward", 4 * elements) + ms(name + "_backward", 6 * elements);
  };

  const double hidden = model.tokens() * model.width;
  const double routed = model.layers * model.tokens() * model.active_experts * model.expert_width;
  const double scores = model.layers * model.tokens() * model.sequence;
  const double logits = model.tokens() * model.vocabulary;
  const std::vector<Component> components{
      {"embedding", ms("embedding_forward", 4 * hidden) +
                        ms("embedding_backward", 2 * (hidden + model.vocabulary * model.width))},
      {"layer norms", both_ways("layer_norm", 2 * model.layers * hidden)},
      {"attention projections", gemms(4 * model.layers * hidden * model.width)},
      {"attention scores",
       gemms(2 * scores * model.width) + both_ways("softmax", scores * model.heads)},
      {"routers", gemms(model.layers * hidden * model.experts)},
      {"experts", gemms(2 * routed * model.width) + both_ways("gelu", routed)},
      {"output and loss", gemms(logits * model.width) + both_ways("softmax", logits)},
      {"optimiser", ms("adamw", 22 * model.parameters())}};
  return complete ? components : std::vector<Component>();
}

}  // namespace kjit::smoke
