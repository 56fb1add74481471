#include "spec/plan/refusals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "protocol/launch_checks.hpp"
#include "spec/expr/elements.hpp"
#include "spec/file/needs.hpp"
#include "spec/plan/buffers.hpp"
#include "spec/plan/occupancy.hpp"

namespace kjit::spec {
namespace {

constexpr std::int64_t max_cluster_blocks = 16;

// A driver copies an argument's bytes, so i32(2) would reach a float parameter as 2.8e-45.
void check_types(const LaunchPlan::Step& step, const ParameterTypes& given,
                 const ParameterTypes& wanted, std::vector<std::string>& problems) {
  if (given.size() != wanted.size()) return;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const std::optional<ElementType>& argument = given[i];
    const std::optional<ElementType>& parameter = wanted[i];
    if (!argument || !parameter || argument == parameter ||
        (!is_floating(*argument) && !is_floating(*parameter)))
      continue;
    problems.push_back(
        fmt::format("argument {} is {}, but the kernel's parameter is {}", i + 1,
                    step.arguments[i].references.empty() ? to_string(*argument) : "a buffer",
                    is_floating(*parameter) ? to_string(*parameter) : "an integer or a pointer"));
  }
}

// A kernel and its reference may both misread a buffer, and then agree. Scratch, bytes and unsigned
// integers may hold anything, unless their type follows the caller's tensor.
void check_pointer_types(const Configuration& configuration, const LaunchPlan& plan,
                         const LaunchPlan::Step& step,
                         const std::vector<cxx::Parameter>& parameters,
                         std::vector<std::string>& problems) {
  if (parameters.size() != step.arguments.size()) return;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::optional<ElementType> declared = parse_cxx_type(parameters[i].type);
    if (parameters[i].pointers != 1 || !declared || step.arguments[i].references.empty()) continue;
    const BufferSpec& buffer =
        configuration.buffers.at(plan.buffers.at(step.arguments[i].references[0].buffer)).spec;
    std::vector<NameUse> names;
    declaration_of(*configuration.kernel, buffer.name).type.collect_names(names);
    const bool follows_tensor =
        !names.empty() && std::ranges::any_of(configuration.buffers, [](const auto& one) {
          return one.second.data != nullptr;
        });
    const bool is_untyped = buffer.role == BufferRole::scratch || buffer.type == ElementType::i8 ||
                            buffer.type >= ElementType::u8;
    if ((follows_tensor || !is_untyped) && !can_point_to(*declared, buffer.type))
      problems.push_back(fmt::format("'{}' has the type {}, but the kernel takes {}", buffer.name,
                                     to_string(buffer.type), to_string(*declared)));
  }
}

// Returns whether the step has any.
bool check_tensor_maps(const Configuration& configuration, const LaunchPlan& plan,
                       const LaunchPlan::Step& step, std::vector<std::string>& problems) {
  bool has_any = false;
  for (const LaunchPlan::Argument& argument : step.arguments) {
    for (const auto& [id, position, offset_bytes, map] : argument.references) {
      if (!map) continue;
      has_any = true;
      const BufferSpec& buffer = configuration.buffers.at(plan.buffers.at(id)).spec;
      try {
        checked_tensor_map(
            *map, buffer.count - std::min(buffer.count, offset_bytes / size_of(buffer.type)),
            buffer.name);
      } catch (const Error& error) {
        problems.emplace_back(error.what());
      }
    }
  }
  return has_any;
}

}  // namespace

std::uint32_t max_shared_bytes(const Planning& planning) {
  static const std::map<std::int64_t, std::uint32_t> kib_by_capability{
      {50, 48},   {52, 48},   {53, 48},   {60, 48},   {61, 48},  {62, 48}, {70, 96},
      {72, 96},   {75, 64},   {80, 163},  {86, 99},   {87, 163}, {89, 99}, {90, 227},
      {100, 227}, {101, 227}, {103, 227}, {110, 227}, {120, 99}, {121, 99}};
  if (planning.max_shared_bytes != 0) return planning.max_shared_bytes;
  if (planning.arch.starts_with("gfx"))
    return (planning.arch.starts_with("gfx950") ? 160 : 64) << 10;
  const auto found = kib_by_capability.find(compute_capability(planning.arch));
  return found == kib_by_capability.end() ? UINT32_MAX : found->second << 10;
}

// On NVIDIA GPUs, a multiprocessor has four register files of 16384, and each warp must fit in one.
// A thread's registers are allocated in eights.
std::int64_t max_threads(Backend backend, const KernelInfo& kernel) {
  std::int64_t most = kernel.max_threads == 0 ? INT64_MAX : kernel.max_threads;
  if (backend == Backend::cuda && kernel.registers > 0) {
    const std::int64_t per_warp = std::int64_t{32} * ((kernel.registers + 7) / 8 * 8);
    most = std::min(most, 16384 / per_warp * 4 * 32);
  }
  return most;
}

std::optional<std::int64_t> resident_blocks(const Planning& planning, const KernelInfo& kernel,
                                            const Geometry& geometry) {
  const std::optional<Occupancy> occupancy =
      occupancy_of(planning.arch, planning.max_shared_bytes, kernel, geometry);
  if (planning.max_shared_bytes == 0 || !occupancy) return std::nullopt;
  return occupancy->blocks * planning.multiprocessors;
}

std::optional<std::string> cooperative_refusal(const Planning& planning, const KernelInfo& kernel,
                                               const Geometry& geometry) {
  // A launch with other problems has sizes that may overflow, and is refused for those.
  if (!geometry.cooperative ||
      !launch_problems({.geometry = geometry}, {}, max_shared_bytes(planning)).empty())
    return std::nullopt;
  const std::optional<std::int64_t> most = resident_blocks(planning, kernel, geometry);
  if (!most || *most == 0 || geometry.grid.volume() <= *most) return std::nullopt;
  return too_large_to_cooperate(geometry.grid.volume(), *most);
}

void require_launchable(const Planning& planning, const Configuration& configuration,
                        const LaunchPlan& plan, std::size_t step, const KernelInfo& kernel,
                        const std::vector<cxx::Parameter>& parameters) {
  const LaunchPlan::Step& planned = plan.steps.at(step);
  const Geometry& geometry = planned.geometry;
  const Backend backend = plan.code_of(planned).backend;
  // A reference may run on the CPU, whatever the target is.
  std::vector<std::string> problems = launch_problems(
      planned, kernel, backend == planning.backend ? max_shared_bytes(planning) : UINT32_MAX);
  if (problems.empty() && !kernel.is_launcher) {  // so the volumes do not overflow
    if (const std::int64_t most = max_threads(backend, kernel); geometry.block.volume() > most)
      problems.push_back(block_too_large(geometry.block.volume(), most));
    if (geometry.cluster.volume() > max_cluster_blocks)
      problems.push_back(fmt::format("a cluster of {} blocks is over the limit of {}",
                                     geometry.cluster.volume(), max_cluster_blocks));
  }
  if (const auto refusal = cooperative_refusal(planning, kernel, geometry))
    problems.push_back(*refusal);
  check_types(planned, plan.argument_types.at(step), types_of(parameters), problems);
  check_pointer_types(configuration, plan, planned, parameters, problems);
  const bool has_tensor_map = check_tensor_maps(configuration, plan, planned, problems);
  require(problems.empty(), [&] { return join(problems, "; "); });

  require_cooperative_support(backend, geometry);
  if (backend == Backend::cuda && compute_capability(planning.arch) >= 90) return;
  if (geometry.cluster.volume() > 1 || has_tensor_map) {
    throw Error(ErrorCode::unsupported,
                fmt::format("{} need {}", has_tensor_map ? "tensor maps" : "clusters",
                            backend == Backend::cuda ? "sm_90 or later" : "the cuda back end"));
  }
}

}  // namespace kjit::spec
