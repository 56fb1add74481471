#include <fmt/core.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <unordered_map>

#include "base/scope_exit.hpp"
#include "python/binding/arguments.hpp"
#include "python/binding/owed_sweep.hpp"
#include "python/binding/planned_launch.hpp"
#include "python/binding/planner.hpp"
#include "python/binding/prepared.hpp"
#include "python/binding/repeated_call.hpp"
#include "spec/plan/keys.hpp"

namespace kjit::python {
namespace {

using op::ShapeRules;
using op::TensorShape;

constexpr std::size_t max_remembered_calls = 16384;

unsigned forks = 0;  // between the process that imported kjit and this one

// Equal for arguments that get the same plan, as far as their scalars allow. The result is valid
// until the next call.
const std::string& key_of(const Arguments& arguments, const ShapeRules& rules) {
  static std::string key;  // it keeps its memory, and the GIL guards it
  key.clear();
  const auto add = [&](const auto& value) {
    key.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  const Backend backend = arguments.tensors.place().backend;
  add(backend);
  add(runtime::current_context_id(backend));
  for (const Tensor& tensor : arguments.tensors.all()) {
    key.append(tensor.name).push_back('\0');
    add(std::array<std::uint8_t, 4>{
        static_cast<std::uint8_t>(tensor.type ? static_cast<int>(*tensor.type) : -1),
        static_cast<std::uint8_t>(tensor.is_bool), static_cast<std::uint8_t>(tensor.sizes.size()),
        static_cast<std::uint8_t>(tensor.strides.size())});
    for (const std::int64_t size : tensor.sizes) add(size);
    for (const std::int64_t stride : tensor.strides) add(stride);
  }
  for (const auto& [name, value] : arguments.stated) {
    key.append(name).push_back('\0');
    if (!rules.find_dimension(name)->is_scalar) key.append(value.text()).push_back('\0');
  }
  return key.append(arguments.layout);
}

// The base of kjit.Op, which runs the sweeps.
class TensorOp {
 public:
  TensorOp(Origin origin, ShapeRules rules)
      : origin_(std::make_shared<const Origin>(std::move(origin))), rules_(std::move(rules)) {
    for (const std::string& name : rules_.positional()) positional_.push_back(to_str(name));
  }

  const ShapeRules& rules() const { return rules_; }
  std::string bundle(bool force) { return state()->planner.bundle(force); }
  void forget() { state_.reset(); }

  // A dictionary among the positional arguments, as Op.prepare gives, adds to the keywords.
  nb::dict by_name(const nb::tuple& positional, nb::handle keywords) const {
    if (positional.empty() && keywords) return nb::borrow<nb::dict>(keywords);
    nb::dict all;
    const auto add = [&](nb::handle name, nb::handle value) {
      const std::size_t before = all.size();
      all[name] = value;
      if (all.size() == before) reject("'{}' is given twice", nb::str(name).c_str());
    };
    auto next = positional_.begin();
    for (const nb::handle argument : positional) {
      if (PyDict_Check(argument.ptr())) {
        for (const auto& [name, value] : nb::borrow<nb::dict>(argument)) add(name, value);
      } else if (next == positional_.end()) {
        reject("there are too many arguments with no name; those can be {}",
               join(rules_.positional(), ", "));
      } else {
        add(*next++, argument);
      }
    }
    if (keywords) {
      for (const auto& [name, value] : nb::borrow<nb::dict>(keywords)) add(name, value);
    }
    return all;
  }

  nb::object call(nb::handle self, const nb::dict& keywords, Caller caller) {
    const Arguments arguments(rules_, keywords);
    const Tensors& tensors = arguments.tensors;
    const runtime::Owned device = tensors.place().make_current();
    const std::shared_ptr<State> current = state_for(tensors);
    if (std::optional<Found> found = find_planned(*current, arguments)) {
      if (found->remembered->count_call() && !tensors.is_capturing())
        offer_tuning(self, *found->remembered, arguments, keywords);
      return launch(*current, *found, arguments, caller);
    }
    if (const auto empty = empty_outputs(arguments)) return as_result(*empty);
    bool was_tuned = false;
    const Call call = plan(self, *current, arguments, keywords, was_tuned);
    const auto remembered = std::make_shared<Remembered>(PlannedLaunch(call, rules_, arguments));
    remembered->owed = owed_sweep(*current, op::Dispatcher::planned(call).pick, arguments);
    if (current->launches.size() >= max_remembered_calls) current->launches.clear();
    // A shape that is owed a sweep gets it at its next call outside a graph.
    if (!tensors.is_capturing() || origin_->tuning != Tuning::every_shape)
      current->launches.emplace(key_of(arguments, rules_), remembered);
    if (remembered->count_call() && !was_tuned && !tensors.is_capturing())
      offer_tuning(self, *remembered, arguments, keywords);
    const PlannedLaunch& planned = remembered->launch;
    return planned.run(tensors, planned.scalars_of(arguments).value(), caller,
                       tensors.is_capturing());
  }

  // What an operator of PyTorch would do, without its dispatcher. NotImplemented, with nothing
  // launched, where that might differ or there is no plan yet.
  nb::object call_if_plain(const nb::dict& keywords) try {
    const Arguments arguments(rules_, keywords);
    if (!arguments.tensors.are_plain() || arguments.tensors.need_gradients())
      return nb::not_implemented();
    const runtime::Owned device = arguments.tensors.place().make_current();
    const std::shared_ptr<State> current = state_for(arguments.tensors);
    const std::optional<Found> found = find_planned(*current, arguments);
    if (!found || found->remembered->is_due()) return nb::not_implemented();
    found->remembered->count_call();
    return launch(*current, *found, arguments, Caller::torch_operator);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument) throw;
    return nb::not_implemented();
  }

  // Nothing unless a call with these keywords has been planned.
  std::optional<RepeatedLaunch> repeatable(const nb::dict& keywords, const AnyCall& first,
                                           const nb::dict& owners) {
    const Arguments arguments(rules_, keywords);
    const runtime::Owned device = arguments.tensors.place().make_current();
    const std::optional<Found> found = find_planned(*state(), arguments);
    if (!found) return std::nullopt;
    return RepeatedLaunch(found->remembered->launch.call(), found->scalars, arguments.tensors,
                          first, owners);
  }

  nb::dict prepare(nb::handle self, const std::vector<std::string>& to_allocate,
                   const nb::dict& keywords) {
    const Arguments arguments(rules_, keywords);
    const runtime::Owned device = arguments.tensors.place().make_current();
    bool was_tuned = false;
    return run_setups(plan(self, *state(), arguments, keywords, was_tuned), rules_,
                      arguments.tensors, to_allocate);
  }

  // Whether a stored winner is for this very shape.
  bool is_tuned_for(nb::handle self, const nb::dict& keywords) {
    const Arguments arguments(rules_, keywords);
    const runtime::Owned device = arguments.tensors.place().make_current();
    self.attr("_before_planning")(keywords, false);
    return state()->planner.is_tuned_for(arguments.tensors.place().backend, infer(arguments));
  }

  nb::tuple pick(nb::handle self, const nb::dict& keywords) {
    const Arguments arguments(rules_, keywords);
    const runtime::Owned device = arguments.tensors.place().make_current();
    bool was_tuned = false;
    const Call call = plan(self, *state(), arguments, keywords, was_tuned);
    const op::Pick& picked = op::Dispatcher::planned(call).pick;
    return nb::make_tuple(call.kernel(), to_dict(picked.winner->params), to_dict(picked.shape),
                          call.checked());
  }

  // On a thread of its own. The calls that follow get what it found.
  void tune_in_background(const SweepJob& job, const spec::BufferNames& outgrown, nb::handle run) {
    const DeviceInfo& device = job.own_device.value();
    const BackgroundThread background({{device.backend, device.index}});
    const std::shared_ptr<State> before = state();
    const unsigned sweeps_before = sweeps_;
    std::shared_ptr<State> fresh;
    // A sweep that fails may have found the present winner wrong, and so may one that ran
    // meanwhile.
    const ScopeExit replace(
        [&] { state_ = state_ == before && sweeps_ == sweeps_before ? fresh : nullptr; });
    Planner planner(origin_);
    planner.tune(
        device.backend, job.shape,
        [&](SweepJob one_shape) { return nb::cast<sweep::SweepResult>(run(std::move(one_shape))); },
        outgrown);
    fresh = std::make_shared<State>(std::move(planner));
  }

 private:
  struct Remembered {
    // Whether the next call should offer the sweep that is owed. That waits for the stream, so it
    // is rare.
    bool is_due() const {
      return owed && (std::has_single_bit(calls + 1) || (calls + 1) % 4096 == 0);
    }
    // Returns whether this one was due.
    bool count_call() {
      const bool was_due = is_due();
      ++calls;
      return was_due;
    }

    PlannedLaunch launch;
    std::optional<OwedSweep> owed{};
    std::uint64_t calls = 0;
  };

  struct Found {
    std::shared_ptr<Remembered> remembered;
    std::string scalars;
  };

  struct State {
    Planner planner;
    unsigned forks_before = forks;
    bool is_in_graph = false;
    std::unordered_multimap<std::string, std::shared_ptr<Remembered>> launches{};
  };

  // A forked child starts afresh. Its parent's state has a socket, and may have locks that are
  // held.
  std::shared_ptr<State> state() {
    if (state_ && state_->forks_before != forks) keep_forever(std::move(state_));
    if (!state_) state_ = std::make_shared<State>(Planner(origin_));
    return state_;
  }

  std::shared_ptr<State> state_for(const Tensors& tensors) {
    std::shared_ptr<State> current = state();
    if (!current->is_in_graph && tensors.is_capturing()) {
      current->is_in_graph = true;
      keep_forever(current);
    }
    return current;
  }

  sweep::Settings infer(const Arguments& arguments) const {
    return PreparedLayout::parse(arguments.layout)
        .infer(rules_, arguments.shapes(), arguments.stated);
  }

  std::optional<Found> find_planned(const State& current, const Arguments& arguments) const {
    for (auto [entry, end] = current.launches.equal_range(key_of(arguments, rules_)); entry != end;
         ++entry) {
      if (std::optional<std::string> scalars = entry->second->launch.scalars_of(arguments))
        return Found{entry->second, std::move(*scalars)};
    }
    return std::nullopt;
  }

  static nb::object launch(const State& current, const Found& found, const Arguments& arguments,
                           Caller caller) {
    return found.remembered->launch.run(arguments.tensors, found.scalars, caller,
                                        current.is_in_graph && arguments.tensors.is_capturing());
  }

  // Prepared data suits only the present winner, and a sweep file's own data is never degenerate.
  std::optional<OwedSweep> owed_sweep(State& current, const op::Pick& pick,
                                      const Arguments& arguments) const {
    if (origin_->tuning == Tuning::never || !pick.layout.empty()) return std::nullopt;
    OwedSweep owed{
        origin_->tunes_in_background &&
            !current.planner.is_tuned_for(arguments.tensors.place().backend, pick.shape),
        origin_->filter.latest_first ? pick.winner->degenerate_inputs : spec::BufferNames()};
    if (!owed.is_new_shape && owed.degenerate_inputs.empty()) return std::nullopt;
    return owed;
  }

  // Each sweep is tried only once, since one that fails would fail again.
  void offer_tuning(nb::handle self, Remembered& remembered, const Arguments& arguments,
                    const nb::dict& keywords) {
    if (nb::cast<bool>(nb::module_::import_("kjit._background").attr("is_busy")())) return;
    const OwedSweep owed = remembered.owed.value();
    const sweep::Settings shape = infer(arguments);
    const bool is_outgrown = owed.is_outgrown_by(rules_, shape, keywords);
    if (!owed.is_new_shape && !is_outgrown) return;
    const spec::BufferNames outgrown = is_outgrown ? owed.degenerate_inputs : spec::BufferNames();
    const std::string key =
        spec::key_of(op::without_scalars(shape, *origin_->spec)) + join(outgrown, ",");
    if (!tried_.contains(key) && !nb::cast<bool>(self.attr("_start_tuning")(
                                     keywords, outgrown, why_no_room(arguments.tensors))))
      return;
    tried_.insert(key);
    remembered.owed.reset();
  }

  // The outputs, if none has an element, as with a batch of 0. Nothing need then be launched.
  std::optional<ShortList<nb::object>> empty_outputs(const Arguments& arguments) const {
    const Tensors& tensors = arguments.tensors;
    if (std::ranges::none_of(
            tensors.all(), [](const Tensor& one) { return std::ranges::count(one.sizes, 0) > 0; }))
      return std::nullopt;
    const sweep::Settings dimensions = infer(arguments);
    ShortList<nb::object> outputs;
    for (const ShapeRules::Buffer& buffer : rules_.buffers()) {
      if (!is_output(buffer.declared->role)) continue;
      const std::optional<TensorShape> shape = rules_.shape_of(buffer, dimensions);
      if (!shape || op::product_of(shape->sizes) != 0) return std::nullopt;
      if (buffer.declared->role != BufferRole::out) continue;
      const Allocation output(rules_, *shape, tensors);
      const std::optional<std::size_t> passed = tensors.index_of(output.name);
      outputs.push_back(passed ? nb::borrow(tensors.all()[*passed].object)
                               : output.make(tensors, false).object);
    }
    return outputs;
  }

  Call plan(nb::handle self, State& current, const Arguments& arguments, const nb::dict& keywords,
            bool& was_tuned) {
    const Place& place = arguments.tensors.place();
    if (origin_->backend != Backend::automatic && place.backend != origin_->backend)
      reject("'{}' is on {}, but {} is for {}", arguments.tensors.all()[0].name, place.text(),
             origin_->name, to_string(origin_->backend));
    const sweep::Settings shape = infer(arguments);
    const std::string layout = PreparedLayout::parse(arguments.layout).digest;
    const Planner::Tune tune = [&](SweepJob job) {
      for (const Tensor& tensor : arguments.tensors.all()) {
        if (std::ranges::count(tensor.sizes, 0) > 0)
          reject(
              "no winner is right with an empty '{}', and nothing is tuned on one; call it on "
              "inputs that are not empty first",
              tensor.name);
      }
      was_tuned = true;
      const ScopeExit count([&] { ++sweeps_; });
      return nb::cast<sweep::SweepResult>(
          self.attr("_tune")(std::move(job), keywords).attr("_results"));
    };
    const bool is_capturing = arguments.tensors.is_capturing();
    try {
      Call call = current.planner.plan(place.backend, shape, layout.empty() ? nullptr : &layout,
                                       is_capturing ? nullptr : tune,
                                       self.attr("_before_planning")(keywords, is_capturing));
      for (const TensorShape& tensor : arguments.shapes()) {
        const auto used = std::ranges::find(call.buffers(), tensor.buffer, &BufferInfo::name);
        if (used != call.buffers().end())
          rules_.require_fit(tensor, {used->name, used->type, used->shape});
      }
      return call;
    } catch (const Error& error) {
      if (!is_capturing || origin_->bundle) throw;
      throw Error(error.code(), fmt::format("{}\nNothing is tuned or checked while a graph is "
                                            "being captured; call it once before.",
                                            error.what()));
    }
  }

  std::shared_ptr<const Origin> origin_;
  ShapeRules rules_;
  std::vector<nb::str> positional_;
  std::shared_ptr<State> state_;
  unsigned sweeps_ = 0;          // that calls have waited for
  std::set<std::string> tried_;  // in the background
};

PyObject* call_op(PyObject* self, PyObject* positional, PyObject* keywords) {
  return in_slot([&] {
    auto& op = nb::cast<TensorOp&>(nb::handle(self));
    return op.call(self, op.by_name(nb::borrow<nb::tuple>(positional), keywords), Caller::program);
  });
}

Tuning parse_tuning(const std::string& name) {
  if (name == "if_unserved" || name == "background") return Tuning::if_unserved;
  if (name == "every_shape") return Tuning::every_shape;
  if (name == "never") return Tuning::never;
  reject("tuning is '{}', but should be one of if_unserved, background, every_shape, never", name);
}

void from_bundle(TensorOp* self, const nb::bytes& bytes, const std::string& name, bool any_model) {
  op::Bundle bundle = op::read_bundle({bytes.c_str(), bytes.size()}, name);
  ShapeRules rules(bundle.parts[0].catalog.spec, "");
  op::WinnerSource source = winners_in(std::move(bundle), name, {any_model});
  new (self) TensorOp({name, source.backend, source.spec, source}, std::move(rules));
}

void from_sweep(TensorOp* self, const SweepJob& job, const std::string& kernel, bool only_checked,
                bool latest_first, const std::string& tuning) {
  const sweep::StoredWinners::Filter filter{kernel, only_checked, latest_first};
  sweep::StoredWinners::require_usable(job.loaded, filter);
  new (self) TensorOp(
      {job.loaded.spec.name, job.loaded.job.options.backend, op::for_launching(job.loaded.spec),
       std::nullopt, job, filter, parse_tuning(tuning), tuning == "background"},
      job.rules(kernel));
}

}  // namespace

void define_op(nb::module_& module) {
  using Self = nb::pointer_and_handle<TensorOp>;
  ::pthread_atfork(nullptr, nullptr, [] { ++forks; });
  static const PyType_Slot slots[]{{Py_tp_call, reinterpret_cast<void*>(call_op)}, {}};
  nb::class_<TensorOp>(module, "Op", nb::type_slots(slots))
      .def("__init__", &from_bundle)
      .def("__init__", &from_sweep)
      .def("_prepare",
           [](Self self, const std::vector<std::string>& to_allocate, const nb::dict& keywords) {
             return self.p->prepare(self.h, to_allocate, keywords);
           })
      .def("_by_name", [](const TensorOp& op, const nb::tuple& positional,
                          const nb::dict& keywords) { return op.by_name(positional, keywords); })
      .def("_is_tuned_for",
           [](Self self, const nb::dict& keywords) {
             return self.p->is_tuned_for(self.h, keywords);
           })
      .def("_pick",
           [](Self self, const nb::dict& keywords) { return self.p->pick(self.h, keywords); })
      .def("_call_as_operator",
           [](Self self, const nb::dict& keywords) {
             return self.p->call(self.h, keywords, Caller::torch_operator);
           })
      .def("_call_if_plain",
           [](TensorOp& op, const nb::tuple& positional, const nb::dict& keywords) {
             return op.call_if_plain(op.by_name(positional, keywords));
           })
      .def("_repeatable", &TensorOp::repeatable)
      .def("_tune_in_background", &TensorOp::tune_in_background)
      .def("_bundle", [](TensorOp& op, bool force) { return to_bytes(op.bundle(force)); })
      .def("_forget", &TensorOp::forget)
      .def_prop_ro("_rules", &TensorOp::rules);
}

}  // namespace kjit::python
