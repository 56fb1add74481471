#include "client/sweep/spec.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "client/sweep/limits.hpp"
#include "client/sweep/names.hpp"

namespace kjit::sweep {

void set_source(ProgramDecl& program, const std::string& name, const Location& location) {
  program.source = location.resolve(name);
  program.obstacle.reset();
  if (!is_file(program.source))
    program.obstacle =
        location.error(concat("cannot find '", name, "'"), "; looked for " + program.source);
}

SweepSpec load_sweep(const std::string& path, const std::vector<std::string>& overrides) {
  const std::string text = read_file(path, max_sweep_file_bytes);
  const std::size_t first = text.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  SweepSpec spec = first != std::string::npos && text[first] == '{' ? parse_t1(text, path)
                                                                    : parse_sweep(text, path);
  for (const std::string& assignment : overrides) apply_override(spec, assignment);
  check_names(spec);
  return spec;
}

void require_runnable(const SweepSpec& spec) {
  const auto require = [](const ProgramDecl& program, const std::vector<StepDecl>& steps) {
    if (program.obstacle) throw FileError(*program.obstacle);
    for (const StepDecl& step : steps) {
      if (step.program.obstacle) throw FileError(*step.program.obstacle);
    }
  };
  for (const KernelDecl& kernel : spec.kernels) {
    require(kernel.program, kernel.steps);
    require({}, kernel.setup);
    if (kernel.reference) require(kernel.reference->program, kernel.reference->steps);
  }
}

}  // namespace kjit::sweep
