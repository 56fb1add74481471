#include "python/binding/planner.hpp"

#include "base/scope_exit.hpp"
#include "client/targets.hpp"

namespace kjit::python {

using sweep::Cancellation;

Planner::Planner(std::shared_ptr<const Origin> origin)
    : origin_(std::move(origin)), lock_(nb::module_::import_("_thread").attr("allocate_lock")()) {}

auto Planner::take_lock() {
  lock_.attr("acquire")();
  return ScopeExit([this] { lock_.attr("release")(); });
}

sweep::StoredWinners& Planner::stored() {
  return stored_ ? *stored_ : stored_.emplace(origin_->job.value().loaded, origin_->filter);
}

op::Dispatcher& Planner::dispatcher(Backend backend) {
  const auto find_stored = [this](const DeviceInfo& device) {
    last_device_ = device;
    return interruptibly([&](const Cancellation& cancellation) {
      return std::vector{stored().find(device, &cancellation)};
    });
  };
  if (const auto found = dispatchers_.find(backend); found != dispatchers_.end())
    return found->second;
  return dispatchers_
      .try_emplace(backend,
                   origin_->bundle.value_or(op::WinnerSource{origin_->name, backend, find_stored}),
                   op::Scratch::callers)
      .first->second;
}

Call Planner::plan(Backend backend, const sweep::Settings& shape, const std::string* layout,
                   const Tune& tune) {
  const op::Tuner tuner{tune ? origin_->tuning : Tuning::never,
                        [this] {
                          return interruptibly([&](const Cancellation& cancellation) {
                            return stored().take_turn(&cancellation);
                          });
                        },
                        [&](const DeviceInfo& device, const sweep::Settings& lacking) {
                          const nb::gil_scoped_acquire gil;
                          tune(origin_->job.value().on(lacking, backend, device.index));
                        }};
  const auto lock = take_lock();
  const nb::gil_scoped_release waiting;
  return dispatcher(backend).plan(shape, layout, tuner);
}

std::string Planner::bundle(bool force) {
  if (origin_->bundle) reject("{} is a bundle already", origin_->name);
  const auto lock = take_lock();
  const nb::gil_scoped_release waiting;
  return interruptibly([&](const Cancellation& cancellation) {
    const DeviceInfo device =
        last_device_ ? *last_device_ : client::find_device(stored().client(), origin_->backend, 0);
    return stored().bundle(device, force, &cancellation);
  });
}

}  // namespace kjit::python
