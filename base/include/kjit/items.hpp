#pragma once

#include <cstddef>
#include <initializer_list>
#include <vector>

namespace kjit {

// A braced list or a vector, as a function's parameter. It does not own the items.
template <class Item>
class Items {
 public:
  Items(std::initializer_list<Item> list) : Items(list.begin(), list.size()) {}
  Items(const std::vector<Item>& items) : Items(items.data(), items.size()) {}
  Items(const Item* first, std::size_t count) : first_(first), count_(count) {}

  const Item* begin() const { return first_; }
  const Item* end() const { return first_ + count_; }
  std::size_t size() const { return count_; }

 private:
  const Item* first_;
  std::size_t count_;
};

}  // namespace kjit
