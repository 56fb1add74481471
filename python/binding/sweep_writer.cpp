#include "spec/file/sweep_writer.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/binding/module.hpp"

// The keys are always quoted, because the names of stored winners hold a digest of that spelling.
namespace kjit::python {
namespace {

using spec::TomlKey;
using spec::TomlValue;
using TomlMembers = std::vector<std::pair<std::string, TomlValue>>;

TomlValue toml_table(const TomlMembers& members) {
  TomlValue::Members quoted;
  for (const auto& [key, value] : members) quoted.emplace_back(TomlKey::quoted(key), value);
  return TomlValue::table(quoted);
}

std::string write_sweep(const std::string& name, const TomlMembers& top,
                        const std::vector<TomlMembers>& kernels) {
  spec::SweepWriter file;
  if (!name.empty()) file.add("name", TomlValue::string(name));
  for (const auto& [key, value] : top) file.add(TomlKey::quoted(key), value);
  for (const TomlMembers& kernel : kernels) {
    file.start_item("kernel");
    for (const auto& [key, value] : kernel) file.add(TomlKey::quoted(key), value);
  }
  return file.text();
}

}  // namespace

void define_sweep_writer(nb::module_& module) {
  nb::class_<TomlValue>(module, "TomlValue")
      .def_static("boolean", &TomlValue::boolean)
      .def_static("number", &TomlValue::number)
      .def_static("string", &TomlValue::string)
      .def_static("list", &TomlValue::list)
      .def_static("table", &toml_table);
  module.def("write_sweep", &write_sweep);
}

}  // namespace kjit::python
