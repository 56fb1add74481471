#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "spec/file/spec.hpp"

namespace kjit::op {

// The type and the shape of the tensor that is passed for a buffer.
struct TensorShape {
  std::string buffer;
  ElementType type;
  std::vector<std::int64_t> sizes;
};

std::int64_t product_of(const std::vector<std::int64_t>& sizes);

// How a sweep file's dimensions and its buffers' shapes follow from each other.
class ShapeRules {
 public:
  struct Formula {
    spec::Expression expression;
    std::set<std::string> dimensions{};
    bool is_fixed = true;  // by the dimensions alone, and not by a parameter or the device
  };
  struct Buffer {
    const spec::BufferDecl* declared;
    const spec::KernelDecl* kernel;  // the first that has it
    Formula type;
    std::vector<Formula> axes{};
    bool is_flat = true;  // it has a count, which a tensor of any shape can meet
  };
  struct Dimension {
    std::string name;
    spec::List listed;  // the distinct values that the file's problems have
  };

  // Unless `kernel` is empty, only that kernel's buffers count.
  ShapeRules(std::shared_ptr<const spec::SweepSpec> spec, const std::string& kernel);

  const std::vector<Buffer>& buffers() const { return buffers_; }
  const std::vector<Dimension>& dimensions() const { return dimensions_; }
  const Buffer* find_buffer(std::string_view name) const;
  const Dimension* find_dimension(std::string_view name) const;

  // A dimension that is not `stated` comes from the tensors, or else from `fallback`, or else is
  // the only value that the file lists. Throws if a tensor does not fit the result.
  spec::Settings infer(const std::vector<TensorShape>& tensors, const spec::Settings& stated,
                       const spec::Settings& fallback = {}) const;

  // Empty if it depends on the configuration.
  std::optional<TensorShape> shape_of(const Buffer& buffer, const spec::Settings& shape) const;

  // Throws unless the two match. `reason` ends the message.
  void require_fit(const TensorShape& given, const TensorShape& expected,
                   const std::string& reason = "") const;

 private:
  class Inference;

  Formula make_formula(spec::Expression expression, const spec::KernelDecl& kernel) const;
  spec::Value evaluate(const spec::Expression& expression, const spec::Settings& values,
                       const spec::KernelDecl* kernel) const;

  std::shared_ptr<const spec::SweepSpec> spec_;
  std::vector<Dimension> dimensions_;
  std::vector<Buffer> buffers_;
};

}  // namespace kjit::op
