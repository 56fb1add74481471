#pragma once

#include <cstddef>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <string_view>

namespace kjit::sweep {

// Keeps results as JSON in a temporary file, for a sweep that has too many to hold in memory.
class ResultSpool {
 public:
  // `problem` is an ordinal. Add all of one problem's results before any of the next.
  void add(std::size_t problem, std::string_view json);

  bool has(std::size_t problem) const { return extents_.contains(problem); }
  void for_each(std::size_t problem, const std::function<void(std::string_view)>& visit) const;

 private:
  struct Extent {
    long offset = 0;
    std::size_t count = 0;
  };

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::map<std::size_t, Extent> extents_;
};

}  // namespace kjit::sweep
