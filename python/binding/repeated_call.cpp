#include "python/binding/repeated_call.hpp"

#include <nanobind/stl/string_view.h>

#include <algorithm>

namespace kjit::python {
namespace {

constexpr std::size_t max_repeats = 4096;

template <class... Values>
void append(std::string& key, const Values&... values) {
  (key.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

runtime::Address end_of(const Tensor& tensor) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
    count = tensor.strides.empty() ? count * tensor.sizes[axis]
                                   : count + (tensor.sizes[axis] - 1) * tensor.strides[axis];
  }
  return tensor.address + count * size_of(tensor.type.value_or(ElementType::u8));
}

}  // namespace

AnyCall::AnyCall(nb::tuple positional, nb::dict keywords)
    : positional_(std::move(positional)), keywords_(std::move(keywords)) {
  key_.reserve(512);
  try {
    for (const nb::handle argument : positional_) add(argument);
    for (const auto& [name, argument] : keywords_) {
      key_ += '=';
      add(name);
      add(argument);
    }
    add_layouts();
  } catch (const Error&) {  // an op says what is wrong, if it is given that tensor
    key_.clear();
  }
}

void AnyCall::add(nb::handle argument) {
  PyObject* object = argument.ptr();
  int overflow = 0;
  if (PyLong_CheckExact(object)) {
    append(key_, 'i', PyLong_AsLongLongAndOverflow(object, &overflow));
    if (overflow != 0) append(key_, runtime::as_address(object));
  } else if (PyFloat_CheckExact(object)) {
    append(key_, 'f', PyFloat_AsDouble(object));
  } else if (PyUnicode_CheckExact(object)) {
    const auto text = nb::cast<std::string_view>(argument);
    append(key_, 's', text.size());
    key_ += text;
  } else if (!argument.is_none() && !PyBool_Check(object) && tensors_.add("a tensor", argument)) {
    key_ += 't';
  } else {
    append(key_, 'o', runtime::as_address(object));
  }
}

void AnyCall::add_layouts() {
  tensors_.read();
  const ShortList<Tensor>& all = tensors_.all();
  if (all.empty() || tensors_.is_capturing()) return key_.clear();
  const Place& place = tensors_.place();
  const runtime::Owned device = place.make_current();
  append(key_, place.backend, runtime::current_context_id(place.backend));
  ShortList<runtime::Address> ends;
  for (const Tensor& tensor : all) {
    if (!tensor.type) return key_.clear();
    append(key_, *tensor.type, tensor.is_bool, tensor.address % 16, tensor.sizes.size(),
           tensor.strides.size());
    for (const std::int64_t size : tensor.sizes) append(key_, size);
    for (const std::int64_t stride : tensor.strides) append(key_, stride);
    ends.push_back(end_of(tensor));
    for (std::size_t other = 0; other + 1 < ends.size(); ++other) {
      if (tensor.address < ends[other] && all[other].address < ends.back())
        append(key_, 'v', other, tensor.address - all[other].address);
    }
    key_ += ';';
  }
}

RepeatedLaunch::RepeatedLaunch(Call call, std::string scalars, const Tensors& buffers,
                               const AnyCall& first, const nb::dict& owners)
    : call_(std::move(call)), scalars_(std::move(scalars)) {
  const ShortList<Tensor>& tensors = first.tensors().all();
  for (const Tensor& buffer : buffers.all()) {
    const nb::object wanted = owners[to_str(buffer.name)];
    const auto owner =
        std::ranges::find_if(tensors, [&](const Tensor& one) { return one.object.is(wanted); });
    if (owner == tensors.end()) reject("'{}' is not among the call's tensors", buffer.name);
    buffers_.push_back({std::string(buffer.name), static_cast<std::size_t>(owner - tensors.begin()),
                        buffer.address - owner->address});
  }
}

void RepeatedLaunch::run(const AnyCall& again) const {
  const Tensors& tensors = again.tensors();
  ShortList<BufferAddress> addresses;
  for (const auto& [name, owner, offset] : buffers_)
    addresses.emplace_back(name, runtime::as_pointer(tensors.all().at(owner).address + offset));
  const runtime::Owned device = tensors.place().make_current();
  const WithoutGil launching;
  op::Dispatcher::planned(call_).launch.run({}, {addresses.data(), addresses.size()}, scalars_,
                                            tensors.stream());
}

void Repeats::add(const AnyCall& first, RepeatedLaunch launch, nb::handle call) {
  Repeat repeat{std::move(launch),     call.attr("values"), {}, {}, call.attr("grid_sizes"),
                call.attr("pre_hook"), call.attr("choice")};
  for (const nb::handle name : call.attr("tensor_names"))
    repeat.tensor_names.push_back(nb::borrow(name));
  for (const nb::handle one : call.attr("heuristics"))
    repeat.heuristics.push_back({one[0], one[1], one[2]});
  if (repeats_.size() >= max_repeats) repeats_.clear();
  repeats_[first.key()] = std::make_shared<const Repeat>(std::move(repeat));
}

void Repeats::watch(const nb::list& globals) {
  globals_.clear();
  for (const nb::handle one : globals) globals_.push_back({one[0], one[1], one[2]});
}

// It ends by calling the hook, so the launch must follow.
bool Repeats::Repeat::holds(nb::handle grid, const AnyCall& again) const {
  const bool is_function = PyCallable_Check(grid.ptr()) != 0;
  if (!is_function && heuristics.empty() && pre_hook.is_none())
    return nb::tuple(grid).equal(grid_sizes);
  const nb::object meta = nb::steal(PyDict_Copy(values.ptr()));
  if (!meta) throw nb::python_error();
  for (std::size_t i = 0; i < tensor_names.size(); ++i)
    meta[tensor_names[i]] = again.tensors().all()[i].object;
  for (const auto& [name, function, before] : heuristics) {
    const nb::object now = function(meta);
    if (!now.type().is(before.type()) || now.not_equal(before)) return false;
    meta[name] = now;
  }
  if (!nb::tuple(is_function ? grid(meta) : nb::borrow(grid)).equal(grid_sizes)) return false;
  if (!pre_hook.is_none()) pre_hook(meta);
  return true;
}

nb::object Repeats::call(nb::handle first_call, nb::handle grid, const nb::args& positional,
                         const nb::kwargs& keywords) {
  const AnyCall read(positional, keywords);
  const auto is_current = [](const std::array<nb::object, 3>& global) {
    return PyDict_GetItem(global[0].ptr(), global[1].ptr()) == global[2].ptr();
  };
  if (const auto found = repeats_.find(read.key());
      found != repeats_.end() && std::ranges::all_of(globals_, is_current)) {
    const std::shared_ptr<const Repeat> repeat = found->second;  // another thread may replace it
    if (repeat->holds(grid, read)) {
      repeat->launch.run(read);
      last = repeat->choice;
      return nb::none();
    }
  }
  return first_call(grid, positional, keywords);
}

void define_repeated_call(nb::module_& module) {
  nb::class_<AnyCall>(module, "AnyCall")
      .def(nb::init<nb::tuple, nb::dict>())
      .def_prop_ro("can_repeat", [](const AnyCall& call) { return !call.key().empty(); });
  const nb::class_<RepeatedLaunch> launch(module, "RepeatedLaunch");
  nb::class_<Repeats>(module, "Repeats")
      .def(nb::init<>())
      .def_rw("last", &Repeats::last)
      .def("add", &Repeats::add)
      .def("watch", &Repeats::watch)
      .def("call", &Repeats::call);
}

}  // namespace kjit::python
