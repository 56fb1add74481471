#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "op/tensor_shape.hpp"
#include "spec/file/spec.hpp"

namespace kjit::op {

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

    // Its type is written as bool, which is u8 to a kernel.
    bool is_bool() const;
  };
  struct Dimension {
    std::string name;
    spec::List listed;  // the distinct values that the file's problems have
    bool is_scalar = false;
    bool is_implied = false;  // by which tensors are passed, and by their strides
  };

  // Unless `kernel` is empty, only that kernel's buffers count.
  ShapeRules(std::shared_ptr<const spec::SweepSpec> spec, const std::string& kernel);

  const std::vector<Buffer>& buffers() const { return buffers_; }
  const std::vector<Dimension>& dimensions() const { return dimensions_; }
  bool has_setups() const;
  // What a call's arguments are for if they have no names: the inputs that no set-up takes, and
  // then the dimensions that no input gives.
  std::vector<std::string> positional() const;
  const Buffer* find_buffer(std::string_view name) const;
  const Dimension* find_dimension(std::string_view name) const;

  // A dimension that is not `stated` comes from the tensors, or else from `fallback`, or else is
  // the only value that the file lists. Throws if a tensor does not fit the result.
  spec::Settings infer(std::vector<TensorShape> tensors, spec::Settings stated,
                       const spec::Settings& fallback = {}) const;

  // Empty if it depends on the configuration.
  std::optional<TensorShape> shape_of(const Buffer& buffer, const spec::Settings& shape) const;

  // Empty unless the buffer may be a view.
  spec::Sizes strides_of(const Buffer& buffer, const spec::Settings& shape) const;

  // Those that its type, its shape and its layout depend on.
  std::set<std::string> dimensions_of(const Buffer& buffer) const;

  // An output takes the shape of its `like`, or else the leading axes of a tensor with its first
  // axis.
  spec::Sizes sizes_to_allocate(const TensorShape& wanted,
                                const std::vector<TensorShape>& tensors) const;

  // Throws unless the two match. `reason` ends the message.
  void require_fit(const TensorShape& given, const TensorShape& expected,
                   const std::string& reason = "") const;

 private:
  class Inference;

  TensorShape as_declared(const TensorShape& tensor) const;
  spec::Sizes leading_axes(const TensorShape& tensor) const;
  void require_same_leading_axes(const std::vector<TensorShape>& tensors) const;
  void add_implied(const std::vector<TensorShape>& tensors, spec::Settings& stated) const;
  Formula make_formula(spec::Expression expression, const spec::KernelDecl& kernel) const;
  spec::Value evaluate(const spec::Expression& expression, const spec::Settings& values,
                       const spec::KernelDecl* kernel) const;

  std::shared_ptr<const spec::SweepSpec> spec_;
  std::vector<Dimension> dimensions_;
  std::vector<Buffer> buffers_;
};

}  // namespace kjit::op
