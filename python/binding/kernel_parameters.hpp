#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kjit/compile_types.hpp"
#include "python/binding/tensors.hpp"

namespace kjit::python {

// One parameter of a kernel, and what Python may pass for it.
struct KernelParameter {
  std::string name{};      // "argument 2" if the source does not show it
  std::string declared{};  // its type as written; empty if unknown
  std::uint32_t bytes = 0;
  bool is_pointer = false;
  bool is_written = false;
  std::optional<ElementType> type{};  // of the number, or of what it points to

  // These give the argument's bytes, or throw if it does not suit the parameter.
  std::string encode(nb::handle object) const;
  std::string encode(const Tensor& tensor) const;
};

std::vector<KernelParameter> parameters_of(const KernelInfo& info, const std::string& entry,
                                           const std::string& source);

}  // namespace kjit::python
