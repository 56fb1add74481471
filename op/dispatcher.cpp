#include "op/dispatcher.hpp"

#include <algorithm>

#include "base/reject.hpp"
#include "op/nearest.hpp"
#include "spec/plan/buffers.hpp"

namespace kjit::op {
namespace {

using spec::Settings;

constexpr std::size_t max_remembered = 16384;

std::size_t hash_of(Items<Dimension> dimensions) {
  std::size_t hash = 0;
  for (const Dimension& dimension : dimensions)
    hash = (hash + static_cast<std::size_t>(dimension.number)) * 0x9e3779b97f4a7c15;
  return hash;
}

bool is_same(const Dimension& given, const spec::Setting& known) {
  if (given.name != known.name) return false;
  const auto* text = known.value.get_if<std::string>();
  return text != nullptr
             ? *text == given.text
             : given.text.empty() && *known.value.get_if<std::int64_t>() == given.number;
}

Settings as_settings(Items<Dimension> dimensions) {
  Settings shape;
  for (const auto& [name, number, text] : dimensions) {
    if (find_value(shape, std::string(name)) != nullptr)
      reject("the dimension {} is given twice", name);
    shape.push_back(
        {std::string(name), text.empty() ? spec::Value{number} : spec::Value{std::string(text)}});
  }
  return shape;
}

// A Dimension has no floats, so one such as "0.5" is given as text.
Settings with_numbers_read(Settings shape) {
  for (spec::Setting& dimension : shape) {
    if (const auto* text = dimension.value.get_if<std::string>())
      dimension.value = spec::read_literal(*text);
  }
  return shape;
}

bool has_winner_at(const std::vector<Catalog>& catalogs, const Settings& shape) {
  return std::ranges::any_of(catalogs, [&](const Catalog& catalog) {
    return std::ranges::any_of(
        catalog.winners, [&](const Winner& winner) { return distance(winner.shape, shape) == 1; });
  });
}

}  // namespace

PlannedCall::PlannedCall(std::shared_ptr<DeviceState> loaded_in, Catalogs picked_from, Pick picked)
    : device(std::move(loaded_in)),
      catalogs(std::move(picked_from)),
      pick(std::move(picked)),
      launch(*device, pick, pick.configuration.launch) {
  const spec::Configuration& configuration = pick.configuration;
  if (!pick.layout.empty()) setup.emplace(*device, pick, configuration.setup);
  for (const auto& [name, buffer] : configuration.buffers) {
    const bool in_setup = setup && std::ranges::count(configuration.setup.buffers, name) > 0;
    const bool in_launch = std::ranges::count(configuration.launch.buffers, name) > 0;
    if (!in_setup && !in_launch) continue;
    buffers.push_back({name, buffer.spec.type, buffer.spec.role, buffer.sizes(),
                       buffer.spec.size_bytes(), declaration_of(*configuration.kernel, name).align,
                       in_setup, in_launch});
  }
  for (const auto& [name, value] : configuration.params) params.push_back({name, value.text()});
}

Dispatcher::PerContext& Dispatcher::current_context() {
  if (const auto known = contexts_.find(runtime::current_context_id(backend()));
      known != contexts_.end())
    return known->second;
  // This gives the thread a context if it has none.
  auto device = std::make_shared<DeviceState>(backend(), scratch_);
  PerContext& context = contexts_[runtime::current_context_id(backend())];
  if (!context.device) context.device = std::move(device);
  return context;
}

std::shared_ptr<const PlannedCall> Dispatcher::plan_afresh(const Settings& shape,
                                                           const std::string* layout,
                                                           const Tuner& tuner) {
  PerContext& context = current_context();
  const DeviceInfo& device = context.device->context().device();
  const runtime::Owned relaxed = context.device->context()->allow_during_capture();
  const auto find_winners = [&] {
    context.catalogs = std::make_shared<const std::vector<Catalog>>(source_.find(device));
  };
  if (!context.catalogs) find_winners();

  std::shared_ptr<const PlannedCall> call;
  const auto try_winners = [&] {
    return use_nearest(*context.catalogs, device, shape, [&](Pick pick) {
      if (layout != nullptr && pick.layout != *layout)
        reject("it prepares its data differently, or for another shape");
      call = std::make_shared<const PlannedCall>(context.device, context.catalogs, std::move(pick));
    });
  };
  std::optional<std::string> reasons;
  const auto needs_tuning = [&] {
    const bool may_tune = tuner.when != Tuning::never && !has_winner_at(*context.catalogs, shape);
    if (!may_tune || tuner.when == Tuning::if_unserved) reasons = try_winners();
    return !call && may_tune;
  };
  if (needs_tuning()) {
    const runtime::Owned turn = tuner.take_turn();
    find_winners();  // another process may have tuned it meanwhile
    if (needs_tuning()) {
      tuner.tune(device, shape);
      find_winners();
      reasons = try_winners();
    }
  }
  if (!call)
    reject("nothing in {} serves {}:{}", source_.name, describe(shape), reasons.value_or(""));
  return call;
}

std::shared_ptr<const PlannedCall> Dispatcher::plan(Items<Dimension> dimensions,
                                                    const std::string* layout) {
  const std::size_t hash = hash_of(dimensions);
  const auto find_remembered = [&]() -> std::shared_ptr<const PlannedCall> {
    const std::uint64_t context = runtime::current_context_id(backend());
    const std::shared_lock lock(remembered_mutex_);
    for (auto [entry, end] = remembered_.equal_range(hash); entry != end; ++entry) {
      const Remembered& known = entry->second;
      const bool has_layout = layout == nullptr
                                  ? !known.has_given_layout
                                  : known.has_given_layout && known.call->pick.layout == *layout;
      if (known.context == context && has_layout &&
          std::equal(dimensions.begin(), dimensions.end(), known.shape.begin(), known.shape.end(),
                     is_same))
        return known.call;
    }
    return nullptr;
  };
  if (auto call = find_remembered()) return call;
  const std::scoped_lock planning(planning_mutex_);
  if (auto call = find_remembered()) return call;
  Settings shape = as_settings(dimensions);
  std::shared_ptr<const PlannedCall> call =
      plan_afresh(with_numbers_read(shape), layout, source_.tuner);
  const std::scoped_lock lock(remembered_mutex_);
  if (remembered_.size() >= max_remembered) remembered_.clear();
  remembered_.emplace(hash, Remembered{runtime::current_context_id(backend()), std::move(shape),
                                       layout != nullptr, call});
  return call;
}

Call Dispatcher::plan(const Settings& shape, const std::string* layout, const Tuner& tuner) {
  const std::scoped_lock planning(planning_mutex_);
  return Call(plan_afresh(shape, layout, tuner));
}

}  // namespace kjit::op
