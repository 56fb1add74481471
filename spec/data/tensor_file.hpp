#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kjit/buffer_types.hpp"

// A tensor is named by "x.npy", or by an archive and a name in it: "model.safetensors:layers.0.w"
// or "data.npz:x". These functions throw errors that name it.
namespace kjit::spec {

struct TensorName {
  explicit TensorName(const std::string& text);

  std::string file;
  std::string name;  // may be empty if the file has only one tensor
};

struct TensorSize {
  std::uint64_t count;  // as the type that was asked for
  std::vector<std::uint64_t> shape;
};

// Reads only the file's header.
TensorSize measure_tensor(const std::string& tensor, ElementType type);

// The elements as `type`, in C order.
std::string read_tensor(const std::string& tensor, ElementType type);

}  // namespace kjit::spec
