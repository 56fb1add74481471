#include "op/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/reject.hpp"
#include "base/text.hpp"
#include "op/nearest.hpp"
#include "spec/plan/buffers.hpp"
#include "spec/plan/configure.hpp"
#include "spec/plan/keys.hpp"
#include "spec/plan/plan.hpp"
#include "spec/plan/refusals.hpp"
#include "spec/plan/scratch.hpp"

namespace kjit::op {
namespace {

using namespace spec;

constexpr std::size_t max_reasons = 3;

template <class Value>
const Value& compiled(const std::map<std::string, Value>& all, const Code& code) {
  const auto found = all.find(code_key(code));
  if (found != all.end()) return found->second;
  std::string defines;
  if (const Compilation* how = code.compilation()) {
    for (const auto& [name, value] : how->defines)
      defines += fmt::format(" with {}={}", name, value);
  }
  reject("it would need {}{}, which was never checked", code.entry, defines);
}

// The scratch among `names`, but for any that a pointer table leads to, which is the caller's own.
BufferNames direct_scratch(const Configuration& configuration, BufferNames names) {
  std::erase_if(names, [&](const std::string& name) {
    return configuration.buffers.at(name).spec.role != BufferRole::scratch ||
           std::ranges::any_of(configuration.buffers, [&](const auto& table) {
             return std::ranges::count(table.second.pointers, name, &Pointer::buffer) > 0;
           });
  });
  return names;
}

// A set-up was checked only on fresh scratch.
void zero_scratch(Configuration& configuration, const Winner& winner) {
  zero_first(configuration.launch,
             winner.zeroed.value_or(direct_scratch(configuration, scratch_of(configuration))));
  zero_first(configuration.setup, direct_scratch(configuration, configuration.setup.buffers));
}

Pick make_pick(const Catalog& catalog, const DeviceInfo& device, const Winner& winner,
               const Settings& shape) {
  if (!winner.serves_other_shapes && !is_same_shape(winner.shape, shape))
    reject("it failed on another shape; if that is fixed, sweep that shape again");
  // The host's binaries were checked with the sweep's number of cores in their expressions.
  const Planning planning{
      *catalog.spec,
      device.backend,
      [&catalog](const Code& code) { return compiled(catalog.constants, code); },
      device.arch,
      device.backend == Backend::host ? catalog.device.multiprocessors : device.multiprocessors,
      device.max_shared_bytes,
      true};
  Pick pick{&catalog, &winner, shape, planning, configure_winner(planning, winner, shape)};
  Configuration& configuration = pick.configuration;
  zero_scratch(configuration, winner);
  const Problem problem{.values = shape};
  for (LaunchPlan* plan : {&configuration.setup, &configuration.launch}) {
    for (std::size_t i = 0; i < plan->steps.size(); ++i) {
      Code& code = plan->functions.at(plan->steps[i].function);
      const KernelInfo& info = compiled(catalog.binaries, code).info;
      code.set_compiled(info);
      if (code.compilation() != nullptr)
        require_launchable(planning, configuration, *plan, i, info, {});
      if (plan != &configuration.launch) continue;
      if (const auto broken = broken_limit(planning, problem, configuration, plan->steps[i], info))
        reject("it " + *broken);
    }
  }
  if (!catalog.spec->prepared_by_caller &&
      std::ranges::find_first_of(configuration.setup.buffers, configuration.launch.buffers) !=
          configuration.setup.buffers.end())
    pick.layout = compiled_digest(configuration, configuration.setup);
  return pick;
}

std::optional<std::string> gap_in(const Coverage& coverage, const Pick& pick,
                                  const Settings& shape) {
  std::optional<std::string> gap = coverage.gap(shape);
  return gap || coverage.evidence().find(shape) != nullptr
             ? gap
             : why_too_large(pick.configuration, coverage.evidence());
}

// With a reference at hand, a shape that is far from all that passed is checked too. Where no
// shapes were probed, that is the only limit on sizes, so it holds without a reference as well.
void require_evidence(Catalog& catalog, Pick& pick, const Settings& shape,
                      const CheckShape& check) {
  const Winner& winner = *pick.winner;
  pick.alignment = winner.evidence.alignment;
  if (!winner.checked || is_same_shape(winner.shape, shape)) return;
  if (const std::string& probed = winner.evidence.machine_code;
      !probed.empty() && probed != machine_code_digest(pick.configuration))
    reject("it would need other code than it was checked with");

  const std::vector<Range> ranges = ranges_of(*catalog.spec);
  const Coverage& known = catalog.winners.coverage_of(winner, ranges);
  std::optional<std::string> gap = gap_in(known, pick, shape);
  if (check && known.evidence().find(shape) == nullptr &&
      (gap || known.is_far(without_scalars(shape, *catalog.spec)))) {
    catalog.winners.add_evidence(winner, check(pick, shape, known));
    gap = gap_in(catalog.winners.coverage_of(winner, ranges), pick, shape);
  }
  if (gap) reject(*gap);
  if (!catalog.spec->probe_shapes &&
      catalog.winners.coverage_of(winner, ranges).is_far(without_scalars(shape, *catalog.spec)))
    reject("it has passed on no sizes near these");
}

std::string why_no_shape_compares(const std::vector<Catalog>& catalogs) {
  for (const Catalog& catalog : catalogs) {
    if (!catalog.winners.all().empty())
      return "its dimensions do not have the names, types and layouts of a tuned shape, such as " +
             describe(catalog.winners.all()[0].shape);
  }
  return "it has no winner whose code is unchanged; run the sweep";
}

}  // namespace

std::string code_key(const Code& code) {
  Code portable{.entry = code.entry, .kind = code.kind};
  if (const Compilation* how = code.compilation())
    portable.kind = KernelCode{{how->source, how->defines, how->flags}};
  return digest(key_of(portable) + code.declared_at);
}

std::shared_ptr<const SweepSpec> for_launching(SweepSpec spec) {
  for (KernelDecl& kernel : spec.kernels) {
    kernel.reference.reset();
    kernel.check.reset();
    kernel.functions = {};
    kernel.columns.clear();
    for (BufferDecl& buffer : kernel.buffers) {
      if (buffer.shape) buffer.fill.reset();  // otherwise the file gives the size
    }
  }
  return std::make_shared<const SweepSpec>(std::move(spec));
}

Configuration configure_winner(const Planning& planning, const Winner& winner,
                               const Settings& shape) {
  const auto kernel = std::ranges::find(planning.spec.kernels, winner.kernel, &KernelDecl::name);
  if (kernel == planning.spec.kernels.end())
    reject("the sweep file has no kernel '{}'", winner.kernel);
  if (const auto reason = why_excluded(planning, *kernel, winner.params, shape, winner.shape))
    reject(*reason);
  Scope scope(planning, Problem{.values = shape}.values_with(winner.params), &*kernel);
  return configure(*kernel, winner.params, scope);
}

Settings without_scalars(Settings shape, const SweepSpec& spec) {
  std::erase_if(shape, [&](const Setting& one) { return spec.scalars.contains(one.name); });
  return shape;
}

std::uint32_t alignment_of(const Pick& pick, const std::string& buffer) {
  return std::max(pick.alignment, declaration_of(*pick.configuration.kernel, buffer).align);
}

std::optional<std::string> why_too_large(const Configuration& configuration,
                                         const Evidence& evidence) {
  for (const std::string& name : configuration.launch.buffers) {
    const BufferSpec& buffer = configuration.buffers.at(name).spec;
    const auto known = evidence.count_limits.find(name);
    const std::uint64_t limit =
        known == evidence.count_limits.end() ? count_limit_above(0, buffer.type) : known->second;
    if (buffer.count >= limit)
      return fmt::format(
          "it has passed on no shape where {} has {} elements or more, which an index may not "
          "reach",
          name, limit);
  }
  return std::nullopt;
}

std::optional<std::string> use_nearest(std::vector<Catalog>& catalogs, const DeviceInfo& device,
                                       const Settings& shape, const CheckShape& check,
                                       const std::function<void(Pick)>& use) {
  std::vector<std::pair<Catalog*, const Winner*>> winners;
  std::vector<const Settings*> tuned;
  std::vector<Range> ranges;
  for (Catalog& catalog : catalogs) {
    std::ranges::copy(ranges_of(*catalog.spec), std::back_inserter(ranges));
    for (const Winner& winner : catalog.winners.all())
      tuned.push_back(&winners.emplace_back(&catalog, &winner).second->shape);
  }
  std::vector<std::string> reasons;
  std::set<std::pair<const Catalog*, std::string>> tried;
  for (const std::size_t index : nearest_first(tuned, shape, ranges)) {
    const auto [catalog, winner] = winners[index];
    const std::string name = name_of(*winner);
    if (!tried.emplace(catalog, name + winner->evidence.machine_code).second) continue;
    try {
      Pick pick = make_pick(*catalog, device, *winner, shape);
      require_evidence(*catalog, pick, shape, check);
      use(std::move(pick));
      return std::nullopt;
    } catch (const Error& error) {
      const ErrorCode code = error.code();
      if (code != ErrorCode::invalid_argument && code != ErrorCode::launch_error &&
          code != ErrorCode::unsupported)
        throw;
      reasons.push_back(fmt::format("\n  {}: {}", name, error.what()));
    }
  }
  if (reasons.empty()) return " " + why_no_shape_compares(catalogs);
  const std::size_t unlisted = reasons.size() - std::min(reasons.size(), max_reasons);
  reasons.resize(reasons.size() - unlisted);
  return join(reasons, "") + (unlisted > 0 ? fmt::format("\n  and {} more", unlisted) : "");
}

}  // namespace kjit::op
