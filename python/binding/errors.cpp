#include "python/binding/module.hpp"

namespace kjit::python {

void define_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const nb::object raised =
          nb::module_::import_("kjit._errors")
              .attr("error_for")(to_str(to_string(error.code())), to_str(error.what()));
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    }
  });
}

}  // namespace kjit::python
