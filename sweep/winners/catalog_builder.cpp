#include "sweep/winners/catalog_builder.hpp"

#include <fmt/core.h>

#include "base/reject.hpp"
#include "spec/plan/keys.hpp"
#include "sweep/compile/compiled_kernels.hpp"
#include "sweep/compile/progress.hpp"

namespace kjit::sweep {
namespace {

void set_compilers(LaunchPlan& plan, const std::vector<CompilerKind>& compilers) {
  for (std::size_t i = 0; i < std::min(compilers.size(), plan.functions.size()); ++i) {
    if (Compilation* how = plan.functions[i].compilation()) how->compiler = compilers[i];
  }
}

void add_if_unchanged(BuiltCatalog& built, CompiledKernels& kernels,
                      spec::Configuration configuration, const RecordedWinner& recorded) {
  std::vector<Code*> codes;
  for (LaunchPlan* plan : {&configuration.setup, &configuration.launch}) {
    for (Code& code : plan->functions) codes.push_back(&code);
  }
  for (Code* code : codes) {
    const KernelInfo& info = kernels.outcome(*code);
    if (info.error == ErrorCode::unavailable) throw Error(info.error, info.log);
    if (info.error != ErrorCode::none) reject("it no longer compiles: " + info.log);
    code->set_compiled(info);
  }
  if (launch_digest(*built.catalog.spec, configuration) != recorded.launch_digest)
    reject(
        "its machine code or its launch is not what was checked; the source, the sweep file or the "
        "compiler has changed");
  for (const Code* code : codes) {
    const Kernel kernel = kernels.kernel(*code);
    built.catalog.binaries[op::code_key(*code)] = {kernel.outcome(),
                                                   [kernel] { return kernel.binary(); }};
    built.codes[op::code_key(*code)] = *code;
  }
  built.catalog.winners.push_back(recorded.winner);
}

}  // namespace

BuiltCatalog build_catalog(Client& client, const spec::SweepSpec& spec, const DeviceInfo& device,
                           const std::vector<RecordedWinner>& winners,
                           const Cancellation* cancellation) {
  BuiltCatalog built{{op::for_launching(spec), device}};
  CompiledKernels kernels(client, device, cancellation);
  spec::Planning planning = kernels.planning_for(*built.catalog.spec);
  planning.evaluate_constant = [&, evaluate = planning.evaluate_constant](const Code& code) {
    return built.catalog.constants[op::code_key(code)] = evaluate(code);
  };
  const auto unless_changed = [&](const op::Winner& winner, const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      if (ends_sweep(error)) throw;
      built.left_out.push_back(fmt::format("{} {} at {}: {}", winner.kernel,
                                           describe(winner.params), describe(winner.shape),
                                           error.what()));
    }
  };
  // All are announced before any is waited for, so that they compile in parallel.
  std::vector<std::pair<const RecordedWinner*, spec::Configuration>> configured;
  for (const RecordedWinner& recorded : winners) {
    unless_changed(recorded.winner, [&] {
      spec::Configuration configuration =
          op::configure_winner(planning, recorded.winner, recorded.winner.shape);
      set_compilers(configuration.setup, recorded.setup_compilers);
      set_compilers(configuration.launch, recorded.launch_compilers);
      kernels.announce(configured.emplace_back(&recorded, std::move(configuration)).second);
    });
  }
  for (const auto& one : configured)
    unless_changed(one.first->winner,
                   [&] { add_if_unchanged(built, kernels, one.second, *one.first); });
  return built;
}

}  // namespace kjit::sweep
