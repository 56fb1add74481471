#include "sweep/check/checking.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace kjit::sweep {
namespace {

// Adds a line for each output that only the kernel or only its reference has.
void add_one_sided_outputs(const spec::Configuration& configuration, const CheckReport& report,
                           std::vector<std::string>& doubts) {
  constexpr const char* advice =
      R"(, so it was not compared; pass it to both, or give it role = "scratch" if it is not a result)";
  std::vector<std::string> unreached = report.unreached;
  for (const std::string& name : configuration.reference.buffers) {
    if (is_output(configuration.buffers.at(name).spec.role) &&
        !configuration.compared.contains(name))
      unreached.push_back(name);
  }
  if (const std::optional<spec::ReferenceDecl>& reference = configuration.kernel->reference) {
    for (const spec::Definition& file : reference->files) {
      if (!configuration.compared.contains(file.name)) unreached.push_back(file.name);
    }
  }
  for (const std::string& name : report.uncompared)
    doubts.push_back(fmt::format("{}: the reference lacks this output{}", name, advice));
  for (const std::string& name : unreached)
    doubts.push_back(fmt::format("{}: only the reference has this output{}", name, advice));
}

}  // namespace

CheckReport check_configuration(Device& device, Workspace& workspace,
                                const spec::Configuration& configuration, std::uint32_t launches,
                                Result& result) {
  const Reference reference = workspace.reference(configuration);
  std::vector<std::string> doubts = workspace.weaknesses(configuration);
  CheckReport report = device.check(workspace.launch(configuration), reference, {launches});
  if (report.compared > 0) add_one_sided_outputs(configuration, report, doubts);
  result.checked = report.compared > 0 && doubts.empty();
  result.max_error = report.max_error;
  result.status = report.ok() ? Status::ok : Status::wrong;
  result.message = report.ok() ? join(doubts, "; ") : report.message();
  // A write that reached a guard may also have damaged other buffers.
  if (std::ranges::count(report.findings, Defect::out_of_bounds, &Finding::defect) > 0)
    workspace.clear();
  return report;
}

}  // namespace kjit::sweep
