#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/sweep/share.hpp"
#include "client/sweep/spec.hpp"
#include "kjit/argument.hpp"

// One configuration with every expression evaluated. Each part can be put into words, and two parts
// with the same words are the same.
namespace kjit::sweep {

struct Code {
  Backend backend = Backend::host;
  std::string source{};
  std::vector<std::string> flags{};
  std::vector<std::string> include_dirs{};
  std::string library{};
  Variant variant{};
};

struct ArgumentRecipe {
  Argument layout{};                   // its references lack their buffers
  std::vector<std::string> buffers{};  // by name, one for each
};

struct StepRecipe {
  Code code{};
  Geometry geometry{};
  std::vector<ArgumentRecipe> arguments{};
  std::vector<NamedValue> symbols{};  // a variable, and a buffer
};
using Steps = std::vector<StepRecipe>;

struct BufferRecipe {
  BufferSpec spec{};
  std::string file{};  // a .npy file, in place of the fill
};

struct ExpectedRecipe {
  Tolerance tolerance{};
  std::string file{};  // a .npy file, in place of the reference's launch
};

struct Configuration {
  const KernelDecl* kernel = nullptr;
  Settings params{};
  // Where it has a failure, the rest is empty.
  std::string failure{};     // why its constants could not be evaluated, or the target will not do
  bool unsupported = false;  // the latter
  Steps setup{};
  Steps steps{};
  Steps reference{};
  std::map<std::string, BufferRecipe> buffers{};     // all that any of those is passed
  std::map<std::string, ExpectedRecipe> expected{};  // the outputs that are compared
  double bytes = 0;
  double flops = 0;
  Settings columns{};
  std::size_t place = 0;  // see Share
};

struct Problem {
  std::string name;
  Settings values;
  std::vector<Configuration> configurations;
  Share share{};
};

// Everything but the entry and the macros: what variants of one request have in common.
std::string describe_program(const Code& code);
std::string describe(const Code& code);
std::string describe(const BufferRecipe& buffer);
// It leaves out the code, which the caller may know by a better name.
std::string describe_launch(const StepRecipe& step);
std::string describe(const Steps& steps);

// The names of the buffers that are passed or copied to symbols, each once.
std::vector<std::string> buffers_of(const Steps& steps);

// Equal for configurations that are held to the same results.
std::string describe_reference(const Configuration& configuration);

}  // namespace kjit::sweep
