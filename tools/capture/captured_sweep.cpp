#include "tools/capture/captured_sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/display.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "spec/data/npy.hpp"
#include "spec/expr/elements.hpp"
#include "spec/expr/syntax.hpp"
#include "tools/capture/kernel_name.hpp"

namespace kjit::capture {
namespace {

constexpr std::size_t line_width = 100;

// It numbers the problems, and so their data files.
constexpr const char* launch_dimension = "launch";

// A JSON string is also a valid TOML string.
std::string toml_string(const std::string& text) { return dump_json(text, -1); }

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string toml_expression(const std::string& text) {
  return is_digits(text) ? text : toml_string(text);
}

// On one line if it fits.
std::string toml_list(const std::vector<std::string>& items, const std::string& indent) {
  if (std::string line = join(items, ", "); line.size() < line_width - 10)
    return fmt::format("[{}]", line);
  std::string text = "[";
  for (const std::string& item : items) {
    const bool fits = text.size() > 1 && text.size() - text.rfind('\n') + item.size() < line_width;
    text += fmt::format("{}{},", fits ? " " : fmt::format("\n  {}", indent), item);
  }
  return fmt::format("{}\n{}]", text, indent);
}

// A mangled name spells an unsigned 4 as "4u", and a bool as true or false.
std::string toml_template_argument(const std::string& spelling) {
  // "&(float silu<float>(float))" is a function.
  if (spelling.starts_with("&("))
    return toml_string(instance_in(spelling.substr(2, spelling.size() - 3)));
  std::string digits = spelling.substr(0, spelling.find_last_not_of("ul") + 1);
  if (is_digits(digits.starts_with('-') ? digits.substr(1) : digits)) return digits;
  return spelling == "true" || spelling == "false" ? spelling : toml_string(spelling);
}

std::string_view bytes_at(const RecordedLaunch& launch, std::size_t argument, std::size_t position,
                          ElementType type) {
  return std::string_view(launch.arguments[argument].bytes).substr(position, size_of(type));
}

std::string spell_number(ElementType type, std::string_view bytes) {
  if (size_of(type) == 8 && !is_floating(type)) {  // a double could not hold it
    std::int64_t whole = 0;
    std::memcpy(&whole, bytes.data(), sizeof whole);
    return std::to_string(whole);
  }
  const double number = spec::decode_elements(type, bytes).at(0);
  if (!is_floating(type)) return std::to_string(static_cast<std::int64_t>(number));
  const std::string text = type == ElementType::f32 ? fmt::format("{}", static_cast<float>(number))
                                                    : fmt::format("{}", number);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

ElementType signed_type_of_size(std::size_t bytes) {
  return spec::parse_element_type(fmt::format("i{}", 8 * bytes)).value();
}

}  // namespace

template <class Get>
CapturedSweep::Column CapturedSweep::column(Get get) const {
  Column values;
  for (const RecordedLaunch& launch : launches_) values.push_back(fmt::format("{}", get(launch)));
  return values;
}

// A literal if all the problems have the same value, and otherwise a dimension.
template <class Get>
std::string CapturedSweep::value(const std::string& name, Get get) {
  Column values = column(get);
  if (std::ranges::count(values, values[0]) == std::ssize(values)) return values[0];
  for (const auto& [known, its_values] : dimensions_) {
    if (its_values == values && known != launch_dimension) return known;
  }
  return add_dimension(name, std::move(values));
}

template <class Get>
std::string CapturedSweep::list(const std::string& name, std::size_t size, Get get) {
  std::vector<std::string> items;
  items.reserve(size);
  for (std::size_t i = 0; i < size; ++i)
    items.push_back(value(fmt::format("{}_{}", name, i),
                          [&](const RecordedLaunch& launch) { return get(launch)[i]; }));
  return fmt::format("[{}]", join(items, ", ", toml_expression));
}

std::string CapturedSweep::add_dimension(const std::string& name, Column values) {
  return dimensions_.emplace_back(unused_name(name), std::move(values)).first;
}

std::string CapturedSweep::unused_name(std::string name) {
  while (name == "name" || spec::is_reserved_word(name) || !names_.insert(name).second) name += "_";
  return name;
}

CapturedSweep::CapturedSweep(std::string name, std::vector<RecordedLaunch> launches,
                             const KernelSource& source)
    : name_(std::move(name)), launches_(std::move(launches)) {
  add_dimension(launch_dimension,
                column([&](const RecordedLaunch& one) { return &one - launches_.data() + 1; }));
  const std::vector<TypedArgument> arguments = type_arguments(launches_[0], source.text);
  name_buffers(arguments);
  const std::string argument_keys = write_arguments(arguments);
  for (std::size_t i = 0; i < buffers_.size(); ++i) buffers_[i].count = write_count(i);
  launch_keys_ = write_geometry() + argument_keys;
  candidate_ = write_candidate(source);
}

// A buffer takes its name and type from the first pointer into it, if the type fits its size and
// every pointer.
void CapturedSweep::name_buffers(const std::vector<TypedArgument>& arguments) {
  const RecordedLaunch& first = launches_[0];
  for (const RecordedBuffer& recorded : first.buffers)
    buffers_.push_back({KernelName(recorded.variable).plain, recorded.type});
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    for (const Member& member : arguments[i].members) {
      if (!member.reference) continue;
      Buffer& buffer = buffers_[first.arguments[i].references[*member.reference].buffer];
      if (buffer.name.empty()) buffer.name = member.name;
      if (!buffer.type) buffer.type = member.type;
    }
  }
  for (std::size_t id = 0; id < buffers_.size(); ++id) {
    Buffer& buffer = buffers_[id];
    buffer.name =
        unused_name(is_identifier(buffer.name) ? buffer.name : fmt::format("buffer{}", id));
    for (const RecordedLaunch& launch : launches_) {
      if (launch.buffers[id].changed) buffer.role = BufferRole::inout;
      std::uint64_t sizes = launch.buffers[id].bytes;
      for (const LaunchPlan::Argument& argument : launch.arguments) {
        for (const auto& reference : argument.references)
          sizes |= reference.buffer == id ? reference.offset_bytes : 0;
      }
      if (buffer.type && sizes % size_of(*buffer.type) != 0) buffer.type.reset();
    }
  }
}

// The count is written as a dimension, or as a product of two, if only one such formula fits.
std::string CapturedSweep::write_count(std::size_t buffer) {
  const auto count_in = [&](const RecordedLaunch& launch) {
    return launch.buffers[buffer].bytes / size_of(buffers_[buffer].type.value_or(ElementType::u8));
  };
  const Column counts = column(count_in);
  const auto is_product = [&](const Column& a, const Column& b) {
    return std::ranges::all_of(launches_, [&](const RecordedLaunch& launch) {
      const std::size_t i = &launch - launches_.data();
      return is_digits(a[i]) && is_digits(b[i]) && std::stod(a[i]) > 1 && std::stod(b[i]) > 1 &&
             std::stod(a[i]) * std::stod(b[i]) == std::stod(counts[i]);
    });
  };
  std::vector<std::string> formulas;
  for (auto a = dimensions_.begin() + 1; a != dimensions_.end(); ++a) {
    if (a->second == counts) formulas.push_back(a->first);
    for (auto b = a + 1; b != dimensions_.end(); ++b) {
      if (is_product(a->second, b->second))
        formulas.push_back(fmt::format("{} * {}", a->first, b->first));
    }
  }
  if (formulas.size() == 1) return formulas[0];
  return value(buffers_[buffer].name + "_count", count_in);
}

// An integer with a name is a dimension even if it never changes, so that a grid can be written in
// terms of it.
std::string CapturedSweep::write_number(std::size_t argument, const Member& member) {
  ElementType type = member.is_pointer ? ElementType::u64 : member.type.value();
  const auto spelled = [&](const RecordedLaunch& launch) {
    return spell_number(type, bytes_at(launch, argument, member.position, type));
  };
  const auto has = [&](std::string_view part) { return contains(join(column(spelled), ""), part); };
  if (member.is_pointer && column(spelled) == Column(launches_.size(), "0"))
    return toml_string("null");
  // An expression cannot spell an infinity, a NaN or an integer from 2^63 on, so those go as bits.
  const bool as_bits = has("n") || (type == ElementType::u64 && has("-"));
  if (as_bits) type = signed_type_of_size(size_of(type));
  const std::string name =
      member.name.empty() ? fmt::format("argument{}_{}", argument, member.position) : member.name;
  const bool is_size = !member.name.empty() && !member.is_pointer && !is_floating(type) && !as_bits;
  const std::string number = is_size ? add_dimension(name, column(spelled)) : value(name, spelled);
  const std::string cast = toml_string(fmt::format("{}({})", to_string(type), number));
  return as_bits ? fmt::format("[{}]", cast) : cast;
}

std::string CapturedSweep::write_reference(std::size_t argument, std::size_t index) {
  const auto reference = [&](const RecordedLaunch& launch) -> const LaunchPlan::BufferReference& {
    return launch.arguments[argument].references[index];
  };
  const Buffer& buffer = buffers_[reference(launches_[0]).buffer];
  const std::string offset = value(buffer.name + "_offset", [&](const RecordedLaunch& launch) {
    return reference(launch).offset_bytes / size_of(buffer.type.value_or(ElementType::u8));
  });
  std::string pointer =
      toml_string(offset == "0" ? buffer.name : fmt::format("{} + {}", buffer.name, offset));
  if (!reference(launches_[0]).tensor_map) return pointer;

  const auto map = [&](const RecordedLaunch& launch) {
    return reference(launch).tensor_map.value();
  };
  const std::size_t rank = map(launches_[0]).shape.size();
  std::string text = fmt::format("{{ tensor_map = {}", pointer);
  text += ", shape = " +
          list(buffer.name + "_shape", rank, [&](const auto& one) { return map(one).shape; });
  text +=
      ", box = " + list(buffer.name + "_box", rank, [&](const auto& one) { return map(one).box; });
  if (rank > 1)
    text += ", strides = " + list(buffer.name + "_stride", rank - 1,
                                  [&](const auto& one) { return map(one).strides; });
  text += ", swizzle = " + toml_expression(value(
                               "swizzle", [&](const auto& one) { return map(one).swizzle_bytes; }));
  text += ", l2_promotion = " + toml_expression(value("l2_promotion", [&](const auto& one) {
            return map(one).l2_promotion_bytes;
          }));
  return text + " }";
}

std::string CapturedSweep::write_arguments(const std::vector<TypedArgument>& arguments) {
  std::vector<std::string> all;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    std::vector<std::string> members;
    for (const Member& member : arguments[i].members)
      members.push_back(member.reference ? write_reference(i, *member.reference)
                                         : write_number(i, member));
    all.push_back(arguments[i].is_struct ? toml_list(members, "  ") : members.at(0));
  }
  std::vector<std::string> symbols;
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    if (const std::string& variable = launches_[0].buffers[i].variable; !variable.empty())
      symbols.push_back(
          fmt::format("{} = {}", toml_string(variable), toml_string(buffers_[i].name)));
  }
  return fmt::format(
      "args = {}\n{}", toml_list(all, ""),
      symbols.empty() ? "" : fmt::format("symbols = {{ {} }}\n", join(symbols, ", ")));
}

std::string CapturedSweep::write_geometry() {
  std::string text;
  for (const auto& [key, member] : {std::pair("grid", &Geometry::grid),
                                    {"block", &Geometry::block},
                                    {"cluster", &Geometry::cluster}}) {
    const auto sizes = [size = member](const RecordedLaunch& launch) {
      const Dim3& all = launch.geometry.*size;
      return std::array{all.x, all.y, all.z};
    };
    std::size_t rank = 1;
    for (const RecordedLaunch& launch : launches_)
      rank = std::max<std::size_t>(rank, sizes(launch)[2] > 1 ? 3 : sizes(launch)[1] > 1 ? 2 : 1);
    const std::string listed = list(key, rank, sizes);
    if (member != &Geometry::cluster || listed != "[1]")
      text += fmt::format("{} = {}\n", key, listed);
  }
  const Geometry& first = launches_[0].geometry;
  if (first.cooperative) text += "cooperative = true\n";
  if (first.carve_out >= 0) text += fmt::format("carve_out = {}\n", first.carve_out);
  const std::string shared =
      value("dynamic_shared", [](const auto& one) { return one.geometry.shared_bytes; });
  return shared == "0" ? text : fmt::format("{}shared_bytes = {}\n", text, toml_expression(shared));
}

// A recording does not show what a kernel read before it waited, so every input is allowed.
std::string CapturedSweep::write_pdl() const {
  if (!launches_[0].geometry.pdl) return "";
  std::vector<std::string> inputs;
  for (const Buffer& buffer : buffers_) {
    if (buffer.role == BufferRole::in) inputs.push_back(toml_string(buffer.name));
  }
  return fmt::format(
      "pdl = true\n# Keep only the inputs that the kernel ahead of this one never writes.\nearly = "
      "{}\n",
      toml_list(inputs, ""));
}

std::string CapturedSweep::write_candidate(const KernelSource& source) {
  const std::optional<cxx::Signature> signature = find_signature(source.text, launches_[0].symbol);
  if (!signature) return "";
  std::vector<std::string> names;
  std::string params;
  for (const std::string& spelling : KernelName(launches_[0].symbol).template_arguments) {
    const std::size_t i = names.size();
    const bool has_name =
        i < signature->templates.size() && is_identifier(signature->templates[i].name);
    names.push_back(
        unused_name(has_name ? signature->templates[i].name : fmt::format("PARAM{}", i)));
    params += fmt::format("params.{} = [{}]\n", names[i], toml_template_argument(spelling));
  }
  const std::string instance =
      join(names, ", ", [](const std::string& one) { return fmt::format("{{{}}}", one); });
  std::string entry =
      fmt::format("{}{}", signature->name, names.empty() ? "" : fmt::format("<{}>", instance));
  std::string name;
  if (names.empty() &&
      std::ranges::count(cxx::find_kernels(source.text), entry, &cxx::Signature::name) > 1) {
    name = fmt::format("name = {}\n", toml_string(entry));
    entry = fmt::format("static_cast<void (*){}>({})", KernelName(launches_[0].symbol).parameters,
                        entry);
  }
  return fmt::format("{}source = {}\nentry = {}\n{}", name, toml_string(source.path),
                     toml_string(entry), params);
}

std::string CapturedSweep::data_file(const Buffer& buffer, std::string_view launch,
                                     bool is_expected) const {
  return fmt::format("{}/{}.{}{}", name_, buffer.name, launch,
                     is_expected ? ".expected.npy" : ".npy");
}

std::string CapturedSweep::text() const {
  const std::string instance = KernelName(launches_[0].symbol).instance;
  std::string text =
      fmt::format("# Launches of {}{}, from kjit capture.\n", printable(instance.substr(0, 300)),
                  instance.size() > 300 ? "..." : "");
  for (std::size_t i = 0; i < launches_.size(); ++i) {
    text += "\n[[problem]]\n";
    for (const auto& [name, values] : dimensions_)
      text += fmt::format("{} = {}\n", name, values[i]);
  }

  text += "\n[buffers]\n";
  std::string expected;
  for (const Buffer& buffer : buffers_) {
    const std::string fill = fmt::format("npy('{}')", data_file(buffer, "{launch}", false));
    if (!buffer.type && is_output(buffer.role))
      text +=
          "# This is compared bit for bit. To allow for rounding, give its real type and count.\n";
    text += fmt::format(
        "{} = {{ type = \"{}\", count = {}{}{} }}\n", buffer.name,
        to_string(buffer.type.value_or(ElementType::u8)), toml_expression(buffer.count),
        buffer.role == BufferRole::in ? ""
                                      : fmt::format(R"(, role = "{}")", to_string(buffer.role)),
        buffer.role == BufferRole::out ? "" : ", fill = " + toml_string(fill));
    if (is_output(buffer.role))
      expected += fmt::format("npy.{} = {}\n", buffer.name,
                              toml_string(data_file(buffer, "{launch}", true)));
  }
  if (!expected.empty()) text += "\n# What the program's launch gave.\n[reference]\n" + expected;

  if (has_candidate()) {
    text += fmt::format(
        "\n# To tune this, add values to its parameters, and write the grid and the block in\n# "
        "terms of them.\n[[kernel]]\n{}{}{}",
        candidate_, launch_keys_, write_pdl());
  }
  return fmt::format(
      "{}\n# The program's own machine code.\n[[kernel]]\nname = \"{}\"\nrole = "
      "\"baseline\"\nneeds = \"cuda\"\nsource = \"{}/{}.cubin\"\nentry = {}\n{}{}",
      text, baseline_name, name_, baseline_name, toml_string(launches_[0].symbol), launch_keys_,
      write_pdl());
}

void CapturedSweep::write_data(const std::string& folder) const {
  make_directories(fmt::format("{}/{}", folder, name_));
  write_file(fmt::format("{}/{}/{}.cubin", folder, name_, baseline_name),
             read_file(launches_[0].cubin_file()));
  for (std::size_t id = 0; id < buffers_.size(); ++id) {
    const Buffer& buffer = buffers_[id];
    for (std::size_t i = 0; i < launches_.size(); ++i) {
      for (const bool is_expected : {false, true}) {
        const std::string path =
            fmt::format("{}/{}", folder, data_file(buffer, std::to_string(i + 1), is_expected));
        if (is_file(path) || (is_expected && !is_output(buffer.role))) continue;
        const std::string data =
            read_file(is_expected ? launches_[i].after_file(id) : launches_[i].before_file(id));
        const auto count =
            static_cast<std::int64_t>(data.size() / size_of(buffer.type.value_or(ElementType::u8)));
        write_file(path, spec::encode_npy(data, buffer.type, {count}));
      }
    }
  }
}

void CapturedSweep::remove_unused_data(const std::string& folder) const {
  for (const Buffer& buffer : buffers_) {
    for (std::size_t i = 0; i < launches_.size() && buffer.role != BufferRole::inout; ++i)
      remove_tree(
          fmt::format("{}/{}", folder,
                      data_file(buffer, std::to_string(i + 1), buffer.role == BufferRole::in)));
  }
}

}  // namespace kjit::capture
