#include "python/binding/arguments.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/binding/prepared.hpp"
#include "spec/expr/elements.hpp"

namespace kjit::python {
namespace {

using op::ShapeRules;

nb::object to_object(const sweep::Value& value) {
  if (const auto* flag = value.get_if<bool>()) return nb::bool_(*flag);
  if (value.is_whole()) return nb::int_(value.integer());
  return value.is_number() ? nb::object(nb::float_(value.number())) : to_str(value.text());
}

[[noreturn]] void reject_unknown(const ShapeRules& rules, std::string_view name) {
  std::vector<std::string> names;
  for (const ShapeRules::Buffer& buffer : rules.buffers()) names.push_back(buffer.declared->name);
  for (const ShapeRules::Dimension& dimension : rules.dimensions()) names.push_back(dimension.name);
  const std::string guess = did_you_mean(name, names);
  reject("there is no buffer or dimension '{}'{}", name,
         guess.empty() ? "; there are " + join(names, ", ") : guess);
}

// Each buffer's type and shape, where no parameter decides them.
nb::dict shapes_of_buffers(
    const ShapeRules& rules,
    const std::map<std::string, std::pair<std::string, std::vector<std::int64_t>>>& tensors,
    const nb::dict& stated, std::string_view layout) {
  std::vector<op::TensorShape> given;
  for (const auto& [name, tensor] : tensors) {
    const std::optional<ElementType> type = spec::parse_element_type(tensor.first);
    if (!type) reject("'{}' has the type {}, which kjit does not know", name, tensor.first);
    if (rules.find_buffer(name) == nullptr) reject_unknown(rules, name);
    given.push_back({name, *type, tensor.second});
  }
  const sweep::Settings shape =
      PreparedLayout::parse(layout).infer(rules, given, to_settings(stated));
  nb::dict shapes;
  for (const ShapeRules::Buffer& buffer : rules.buffers()) {
    if (const auto found = rules.shape_of(buffer, shape))
      shapes[to_str(found->buffer)] =
          nb::make_tuple(to_string(found->type), to_tuple(found->sizes));
  }
  return shapes;
}

}  // namespace

sweep::Value to_value(std::string_view name, nb::handle object) {
  if (nb::isinstance<nb::bool_>(object)) return {nb::cast<bool>(object)};
  if (nb::isinstance<nb::str>(object)) return {nb::cast<std::string>(object)};
  if (std::int64_t whole = 0; PyIndex_Check(object.ptr()) != 0 && nb::try_cast(object, whole))
    return {whole};
  // A tensor would also convert, but only by waiting for its device.
  if (double number = 0;
      (nb::isinstance<nb::float_>(object) || !is_tensor(object)) && nb::try_cast(object, number))
    return {number};
  reject("'{}' is a {}, but should be a number", name, nb::inst_name(object).c_str());
}

sweep::Settings to_settings(const nb::dict& values) {
  sweep::Settings settings;
  for (const auto& [key, value] : values) {
    const auto name = nb::cast<std::string>(key);
    settings.push_back({name, to_value(name, value)});
  }
  return settings;
}

nb::dict to_dict(const sweep::Settings& settings) {
  nb::dict values;
  for (const auto& [name, value] : settings) values[to_str(name)] = to_object(value);
  return values;
}

nb::tuple to_tuple(const std::vector<std::int64_t>& sizes) { return nb::tuple(nb::cast(sizes)); }

Arguments::Arguments(const ShapeRules& rules, const nb::dict& keywords) {
  for (const auto& [key, value] : keywords) {
    const auto name = nb::cast<std::string_view>(key);
    const bool is_buffer = rules.find_buffer(name) != nullptr;
    const bool is_known = is_buffer || rules.find_dimension(name) != nullptr;
    if (!is_known && name != "layout") reject_unknown(rules, name);
    if (value.is_none()) continue;
    if (!is_known) {
      if (!nb::try_cast(value, layout)) reject("'layout' should be the text that op.prepare gave");
    } else if (!is_buffer) {
      stated.push_back({std::string(name), to_value(name, value)});
    } else if (!tensors.add(name, value)) {
      reject("'{}' is a {}, but should be a tensor", name, nb::inst_name(value).c_str());
    }
  }
  if (tensors.all().empty()) reject("pass at least one tensor");
  tensors.read();
}

std::vector<op::TensorShape> Arguments::shapes() const {
  std::vector<op::TensorShape> shapes;
  for (const Tensor& tensor : tensors.all()) {
    if (!tensor.type)
      reject("'{}' has the type {}, but should have one of {}", tensor.name,
             nb::str(nb::getattr(tensor.object, "dtype", nb::none())).c_str(),
             join(spec::element_type_names(), ", "));
    const spec::Sizes sizes(tensor.sizes.begin(), tensor.sizes.end());
    shapes.push_back({std::string(tensor.name), *tensor.type, sizes,
                      tensor.strides.empty()
                          ? spec::row_major_strides(sizes)
                          : spec::Sizes(tensor.strides.begin(), tensor.strides.end())});
  }
  return shapes;
}

void define_rules(nb::module_& module) {
  using Buffer = ShapeRules::Buffer;
  nb::class_<ShapeRules::Formula>(module, "Axis")
      .def_prop_ro("text",
                   [](const ShapeRules::Formula& axis) { return to_text(axis.expression.tree()); })
      .def_ro("dimensions", &ShapeRules::Formula::dimensions);
  nb::class_<Buffer>(module, "Buffer")
      .def_prop_ro("name", [](const Buffer& buffer) { return buffer.declared->name; })
      .def_prop_ro("role", [](const Buffer& buffer) { return to_string(buffer.declared->role); })
      .def_prop_ro("like", [](const Buffer& buffer) { return buffer.declared->like; })
      .def_prop_ro("is_optional", [](const Buffer& buffer) { return buffer.declared->is_optional; })
      .def_prop_ro("is_bool", &Buffer::is_bool)
      .def_prop_ro("type_dimensions", [](const Buffer& buffer) { return buffer.type.dimensions; })
      .def_ro("axes", &Buffer::axes)
      .def_ro("is_flat", &Buffer::is_flat);
  nb::class_<ShapeRules>(module, "Rules")
      .def_prop_ro("buffers", &ShapeRules::buffers)
      .def_prop_ro("dimensions",
                   [](const ShapeRules& rules) {
                     sweep::Settings examples;
                     for (const auto& [name, listed, is_scalar, is_implied] : rules.dimensions())
                       if (!is_implied)
                         examples.push_back(
                             {name, listed.empty() ? sweep::Value{std::int64_t{1}} : listed[0]});
                     return to_dict(examples);
                   })
      .def_prop_ro("dimension_names",
                   [](const ShapeRules& rules) {
                     std::vector<std::string> names;
                     for (const ShapeRules::Dimension& dimension : rules.dimensions())
                       names.push_back(dimension.name);
                     return names;
                   })
      .def_prop_ro("scalars",
                   [](const ShapeRules& rules) {
                     std::vector<std::string> names;
                     for (const ShapeRules::Dimension& dimension : rules.dimensions()) {
                       if (dimension.is_scalar) names.push_back(dimension.name);
                     }
                     return names;
                   })
      .def_prop_ro("positional", &ShapeRules::positional)
      .def_prop_ro("has_setups", &ShapeRules::has_setups)
      .def("strides",
           [](const ShapeRules& rules, const Buffer& buffer, const nb::dict& shape) {
             return to_tuple(rules.strides_of(buffer, to_settings(shape)));
           })
      .def("shapes", &shapes_of_buffers);
}

}  // namespace kjit::python
