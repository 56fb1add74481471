#include "python/binding/module.hpp"

namespace kjit::python {
namespace {

void raise(const Error& error) {
  const nb::object raised =
      nb::module_::import_("kjit._errors")
          .attr("error_for")(to_str(to_string(error.code())), to_str(error.what()));
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

}  // namespace

void set_python_error() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      raise(error);
    }
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void define_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise(error);
    }
  });
}

}  // namespace kjit::python
