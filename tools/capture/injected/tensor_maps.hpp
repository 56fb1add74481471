#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/driver.hpp"
#include "tools/capture/injected/apis.hpp"

namespace kjit::capture {

// The tensor maps that the program has encoded, so that they can be recognised in its arguments.
class TensorMaps {
 public:
  struct Encoded {
    runtime::Address address;
    ElementType type;
    TensorMap map;
  };

  // Ignores a map that a sweep file cannot describe. Such a map is recorded as a struct whose first
  // member is a pointer.
  void add(const CuptiApi::TensorMapParameters& call);

  // The map that `bytes` starts with.
  std::optional<Encoded> find(std::string_view bytes) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Encoded> by_descriptor_;
};

}  // namespace kjit::capture
