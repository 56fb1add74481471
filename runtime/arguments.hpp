#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "kjit/buffer_types.hpp"

namespace kjit::runtime {

// The values for one launch, laid out as drivers take them.
class Arguments {
 public:
  // What a pointer argument points to.
  struct Array {
    ElementType type;
    std::uint64_t count;
  };

  // Returns the address of the copy, which is valid until the next argument is added.
  char* add(std::string_view bytes) {
    values_.push_back({storage_.size(), bytes.size(), std::nullopt});
    storage_.resize(storage_.size() + bytes.size() / sizeof(Slot) + 1);
    char* copy = storage_[values_.back().slot].bytes.data();
    bytes.copy(copy, bytes.size());
    return copy;
  }

  void mark_last_as_pointer(Array array) { values_.back().array = array; }

  template <class... Values>
  static Arguments of(const Values&... values) {
    Arguments arguments;
    (arguments.add({reinterpret_cast<const char*>(&values), sizeof values}), ...);
    return arguments;
  }

  void clear() {
    storage_.clear();
    values_.clear();
  }

  std::size_t size() const { return values_.size(); }
  std::size_t size_bytes(std::size_t i) const { return values_[i].bytes; }
  std::optional<Array> array(std::size_t i) const { return values_[i].array; }

  template <class T>
  T read(std::size_t i) const {
    T value;
    std::memcpy(&value, &storage_[values_[i].slot], sizeof value);
    return value;
  }

  char* bytes(std::size_t i) { return storage_[values_[i].slot].bytes.data(); }

  void** pointers() {
    pointers_.resize(values_.size());
    for (std::size_t i = 0; i < values_.size(); ++i) pointers_[i] = &storage_[values_[i].slot];
    return pointers_.data();
  }

 private:
  struct alignas(64) Slot {  // as a tensor map needs
    std::array<char, 64> bytes;
  };
  struct Value {
    std::size_t slot;
    std::size_t bytes;
    std::optional<Array> array;
  };

  std::vector<Slot> storage_;
  std::vector<Value> values_;
  std::vector<void*> pointers_;
};

}  // namespace kjit::runtime
