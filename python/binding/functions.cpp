#include "python/binding/functions.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/binding/arguments.hpp"
#include "python/binding/background.hpp"
#include "python/binding/contents.hpp"

namespace kjit::python {
namespace {

nb::dict lend_all(const spec::Tensors& tensors) {
  nb::dict all;
  for (const auto& [name, tensor] : tensors)
    all[to_str(name)] =
        nb::make_tuple(lend(tensor.bytes), to_str(to_string(tensor.type)), to_tuple(tensor.sizes));
  return all;
}

// Calls `use` with the Python object. Whatever goes wrong in it means that there is no answer.
template <class Use>
auto with_object(const std::shared_ptr<PyObject>& weak, const Use& use) {
  const WithGil gil;
  try {
    const nb::object functions = nb::handle(weak.get())();
    if (!BackgroundThread::current() && nb::cast<bool>(functions.attr("is_capturing")))
      throw Error(ErrorCode::unavailable,
                  "the reference must run before a stored winner is used, and cannot while a graph "
                  "is being captured");
    return unless_exiting([&] { return use(functions); });
  } catch (const nb::python_error& error) {
    throw Error(ErrorCode::bad_reference,
                fmt::format("the reference raised {}", nb::repr(error.value()).c_str()));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument) throw;
    throw Error(ErrorCode::bad_reference,
                fmt::format("in the reference's result, {}", error.what()));
  }
}

}  // namespace

spec::Functions wrap_functions(nb::handle functions, op::ShapeRules rules, std::string identity) {
  const std::shared_ptr<PyObject> weak = share_with_threads(nb::weakref(functions));
  spec::Functions wrapped{std::move(identity)};
  if (!functions.attr("reference").is_none()) {
    wrapped.unread = nb::cast<std::vector<std::string>>(functions.attr("unread"));
    wrapped.reference = [weak, rules = std::make_shared<const op::ShapeRules>(std::move(rules))](
                            const sweep::Settings& shape, const spec::Tensors& inputs) {
      return with_object(weak, [&](nb::handle object) {
        return contents_of(
            *rules, shape,
            nb::cast<nb::dict>(object.attr("answer")(to_dict(shape), lend_all(inputs))));
      });
    };
  }
  if (!functions.attr("check").is_none()) {
    wrapped.check = [weak](const sweep::Settings& shape, const spec::Tensors& inputs,
                           const spec::Tensors& outputs) {
      return with_object(weak, [&](nb::handle object) {
        return nb::cast<std::string>(
            object.attr("judge")(to_dict(shape), lend_all(inputs), lend_all(outputs)));
      });
    };
  }
  return wrapped;
}

}  // namespace kjit::python
