#pragma once

#include <memory>
#include <string>
#include <vector>

namespace kjit::capture {

// A kernel's symbol, taken apart.
struct KernelName {
  explicit KernelName(const std::string& symbol);

  std::string instance;   // "ops::scale<4, float>"
  std::string qualified;  // "ops::scale"
  std::string plain;      // "scale"
  std::vector<std::string> template_arguments;
};

// An extended regular expression, as grep -E takes it.
class KernelPattern {
 public:
  // Throws if it is not valid.
  explicit KernelPattern(const std::string& pattern);

  // Whether it matches any part of the kernel's instance name.
  bool matches(const std::string& symbol) const;

 private:
  struct Compiled;
  std::shared_ptr<Compiled> compiled_;
};

}  // namespace kjit::capture
