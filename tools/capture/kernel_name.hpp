#pragma once

#include <memory>
#include <string>
#include <vector>

namespace kjit::capture {

// A kernel's symbol, taken apart.
struct KernelName {
  explicit KernelName(const std::string& symbol);

  std::string instance;    // "ops::scale<4, float>"
  std::string qualified;   // "ops::scale"
  std::string plain;       // "scale"
  std::string parameters;  // "(float*, int)"
  std::vector<std::string> template_arguments;
};

// "scale<4>" for "void scale<4>(float*)".
std::string instance_in(const std::string& declaration);

// An extended regular expression, as grep -E takes it.
class KernelPattern {
 public:
  // Throws if it is not valid.
  explicit KernelPattern(const std::string& pattern);

  // Whether it matches any part of the kernel's instance name, as an expression or as plain text.
  bool matches(const std::string& symbol) const;

 private:
  struct Compiled;
  std::string text_;
  std::shared_ptr<Compiled> compiled_;
};

}  // namespace kjit::capture
