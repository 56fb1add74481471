#pragma once

#include <memory>
#include <string>

#include "sweep/compile/compiled_kernels.hpp"

namespace kjit::diagnosis {

// One configuration on one problem, compiled.
struct Choice {
  std::unique_ptr<spec::SweepSpec> spec;  // which the configuration points into
  spec::Configuration configuration;
  sweep::Result result;  // of compiling; its status is `compiled` if it can run
  std::string name;      // "gemv WARPS=4"
  std::string problem;   // "N=4096 K=5120", and a hint if the file has others
};

// `config` is "A=1,B=2", or a row of a sweep's table, such as "gemv A=1 B=2". A parameter may have
// a value that the file does not list. A dimension picks among the file's problems, of which the
// first is the default. Throws unless that leaves exactly one configuration.
Choice choose(const sweep::Sweep& job, const std::string& config, sweep::CompiledKernels& kernels);

}  // namespace kjit::diagnosis
