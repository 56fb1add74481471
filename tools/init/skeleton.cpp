#include "tools/init/skeleton.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "cxx/outline.hpp"
#include "cxx/struct_layout.hpp"
#include "spec/expr/elements.hpp"
#include "spec/file/sweep_writer.hpp"
#include "tools/init/launch_sites.hpp"

namespace kjit::init {
namespace {

using spec::SweepWriter;
using spec::TomlValue;

bool mentions(const std::string& name, std::string_view words) {
  const std::vector<std::string> all = split(words, ' ');
  return std::any_of(all.begin(), all.end(),
                     [&](const std::string& word) { return contains(lowercase(name), word); });
}

std::optional<ElementType> scalar_type(const std::string& type) {
  return type == "void" ? ElementType::u8 : spec::parse_cxx_type(type);
}

// Lines of "key = value", each key once.
class Section {
 public:
  bool has(const std::string& key) const { return keys_.contains(key); }

  void add(const std::string& key, const TomlValue& value) {
    if (keys_.insert(key).second) lines_.add(key, value);
  }

  const SweepWriter& lines() const { return lines_; }

 private:
  std::set<std::string> keys_;
  SweepWriter lines_;
};

TomlValue only_value(const std::string& text) {
  return TomlValue::list({TomlValue::expression(text)});
}

TomlValue instance_of(const std::string& name, const std::string& template_arguments) {
  return TomlValue::string(
      template_arguments.empty() ? name : fmt::format("{}<{}>", name, template_arguments));
}

TomlValue numbers(std::initializer_list<const char*> spellings) {
  std::vector<TomlValue> items;
  for (const char* spelling : spellings) items.push_back(TomlValue::number(spelling));
  return TomlValue::list(items);
}

std::string unreserved(const std::string& name) {
  return contains(" in null name None True False ", fmt::format(" {} ", name)) ? name + "_" : name;
}

// Gives every argument a name that a sweep file can use. If a kernel's arguments are of the same
// kinds as the first kernel's, its pointers get the same names, so that the two share buffers.
void name_arguments(std::vector<Signature>& kernels) {
  const auto is_alike = [](const Parameter& a, const Parameter& b) {
    return a.pointers == b.pointers && a.is_const == b.is_const;
  };
  for (Signature& kernel : kernels) {
    std::vector<Parameter>& own = kernel.arguments;
    const std::vector<Parameter>& first = kernels[0].arguments;
    const bool follows =
        &own != &first && std::equal(own.begin(), own.end(), first.begin(), first.end(), is_alike);
    for (std::size_t i = 0; i < own.size(); ++i) {
      own[i].name = own[i].name.empty() ? fmt::format("argument{}", i) : unreserved(own[i].name);
      if (follows && own[i].pointers > 0) own[i].name = first[i].name;
    }
  }
}

// How likely a parameter is to be the block size, from 0 to 3.
int block_size_score(const Signature& kernel, const Parameter& parameter) {
  const std::string name = lowercase(parameter.name);
  if (!is_integer(parameter)) return 0;
  if (parameter.name == kernel.launch_bound) return 3;
  if (contains(name, "threads")) return 2;
  return name == "block" || mentions(name, "block_size blocksize block_dim") ? 1 : 0;
}

class Skeleton {
 public:
  Skeleton(SourceOutline outline, std::string_view text, const std::string& source,
           BuildContext context)
      : outline_(std::move(outline)),
        text_(text),
        source_(TomlValue::string(source)),
        context_(std::move(context)),
        readings_(cxx::readings_of(text)) {
    for (const cxx::Code& code : readings_)
      std::ranges::move(cxx::read_declarations(code.tokens), std::back_inserter(declarations_));
    name_arguments(outline_.kernels);
  }

  std::string write() {
    const auto& all = outline_.kernels;
    auto reference = std::find_if(all.begin(), all.end(), [](const Signature& kernel) {
      return mentions(kernel.name, "reference _ref naive golden") && kernel.templates.empty();
    });
    if (all.size() == 1) reference = all.end();
    for (auto kernel = all.begin(); kernel != all.end(); ++kernel) {
      if (kernel != reference) write_kernel(*kernel);
    }
    kernels_.blank_line();
    kernels_.comment(
        "A plain kernel that gives the right answer. Without one, a wrong kernel can win.");
    if (reference != all.end()) {
      kernels_.append(write_reference(*reference));
    } else {
      kernels_.comment(write_reference({"reference", all[0].templates, all[0].arguments}).text());
    }

    SweepWriter file;
    file.comment(fmt::format("A sweep for {}.", source_.text()));
    file.comment(
        "Sizes, and any launch that the source lacks, are guesses: correct them, then run");
    file.comment("  kjit sweep THIS_FILE --dry-run");
    file.blank_line();
    file.comment("Lists are crossed, and each point is tuned on its own.");
    file.start_item("problem");
    file.append(dimensions_.lines());
    file.blank_line();
    file.comment(
        "`count` is in elements. An input must come back unchanged; \"out\" must be written in "
        "full;\n\"inout\" starts from random data. Set rotate = false for what stays in the cache "
        "in production.");
    file.start_table("buffers");
    file.append(buffers_.lines());
    file.append(kernels_);
    return file.text();
  }

 private:
  void write_program(SweepWriter& table) const {
    table.add("source", source_);
    if (!context_.include_dirs.empty())
      table.add("include_dirs", TomlValue::strings(context_.include_dirs));
    std::vector<std::string> flags;
    flags.reserve(context_.defines.size());
    for (const std::string& define : context_.defines)
      flags.push_back("-D" + replace_all(replace_all(define, "{", "{{"), "}", "}}"));
    if (!flags.empty()) table.add("options", TomlValue::strings(flags));
  }

  std::optional<cxx::Layout> struct_layout(const Signature& kernel,
                                           const Parameter& argument) const {
    cxx::KnownTypes known{[](const std::string& type) {
      const std::optional<ElementType> number = spec::parse_cxx_type(type);
      return number ? size_of(*number) : 0;
    }};
    for (const Parameter& one : kernel.templates) known.aliases[one.name] = guess_type(one);
    Parameter declared = argument;
    declared.type = declared.type.substr(0, declared.type.find('<'));
    std::optional<cxx::Layout> layout = layout_of(declared, declarations_, known);
    return layout && layout->is_struct && !layout->is_conditional ? layout : std::nullopt;
  }

  // Empty unless it is a struct. Padding has no name. Members go by their own names if nothing else
  // could have them.
  std::vector<Parameter> members_of(const Signature& kernel, const Parameter& argument) const {
    std::vector<Parameter> members;
    for (const cxx::Layout::Field& field :
         fields_with_padding(struct_layout(kernel, argument).value_or(cxx::Layout()))) {
      const bool is_plain = field.name.empty() || kernel.arguments.size() == 1;
      members.push_back({field.type,
                         is_plain ? unreserved(field.name) : argument.name + "_" + field.name, "",
                         field.pointers, field.is_const});
    }
    return members;
  }

  std::vector<std::string> sizes_of(const Signature& kernel) const {
    if (site_) return site_->dimensions;
    std::vector<std::string> sizes;
    for (const Parameter& argument : kernel.arguments) {
      if (is_integer(argument)) sizes.push_back(argument.name);
      for (const Parameter& member : members_of(kernel, argument)) {
        if (is_integer(member) && size_of(scalar_type(member.type).value()) >= sizeof(int))
          sizes.push_back(member.name);
      }
    }
    return sizes;
  }

  // An element count that is enough for a matrix of any two of the kernel's size arguments.
  std::string count_for(const Signature& kernel) {
    const std::vector<std::string> sizes = sizes_of(kernel);
    for (const std::string& size : sizes)
      dimensions_.add(size, TomlValue::number(sizes.size() == 1 ? "1048576" : "1024"));
    if (sizes.empty()) dimensions_.add("elements", TomlValue::number("1048576"));
    return sizes.empty()       ? "elements"
           : sizes.size() == 1 ? sizes[0]
                               : fmt::format("{} * {}", sizes[0], sizes[1]);
  }

  static const Parameter* template_named(const Signature& kernel, const std::string& name) {
    const auto found = std::find_if(kernel.templates.begin(), kernel.templates.end(),
                                    [&](const Parameter& one) { return one.name == name; });
    return found == kernel.templates.end() ? nullptr : &*found;
  }

  static std::string guess_type(const Parameter& parameter) {
    return scalar_type(parameter.fallback) ? parameter.fallback : "float";
  }

  std::string write_buffer(const Signature& kernel, const Parameter& argument, std::string name,
                           SweepWriter& notes) {
    std::string count = count_for(kernel);
    std::optional<ElementType> type = scalar_type(argument.type);
    if (const char lanes = argument.type.empty() ? ' ' : argument.type.back();
        !type && lanes >= '2' && lanes <= '4') {  // float4
      if ((type = scalar_type(argument.type.substr(0, argument.type.size() - 1))))
        count += fmt::format(" * {}", std::string(1, lanes));
    }
    std::string spelling = type ? std::string(to_string(*type)) : "f32";
    const bool is_generic = template_named(kernel, argument.type) != nullptr;
    if (is_generic) {
      spelling = fmt::format("{{{}}}", argument.type);
    } else if (!type) {
      notes.comment(fmt::format("{} points to {}, which kjit does not know: correct its type.",
                                name, argument.type));
    }
    TomlValue::Members keys{{"type", TomlValue::string(spelling)},
                            {"count", TomlValue::string(count)}};
    if (type && !is_floating(*type))
      keys.emplace_back("fill", TomlValue::string("randint(0, 100)"));
    if (!argument.is_const) keys.emplace_back("role", TomlValue::string("inout"));
    if (dimensions_.has(name)) name += "_data";
    // Kernels that share a name share the buffer, unless they state different types.
    if (!is_generic && buffer_types_.try_emplace(name, spelling).first->second != spelling)
      name += "_" + spelling;
    buffers_.add(name, TomlValue::table(keys));
    return name;
  }

  std::string write_argument(const Signature& kernel, const Parameter& argument,
                             const LaunchSite::Argument& given, SweepWriter& notes) {
    const std::string& name = argument.name;
    const Parameter* generic = template_named(kernel, argument.type);
    const std::optional<ElementType> type =
        scalar_type(generic != nullptr ? guess_type(*generic) : argument.type);
    if (argument.pointers == 1 && argument.type != "function")
      return buffer_passed_as_[given.as_written] = write_buffer(kernel, argument, name, notes);
    if (type && !given.expression.empty())
      return fmt::format("{}({})", to_string(*type), given.expression);
    if (argument.pointers == 0 && type)
      return fmt::format("{}({})", argument.type == "bool" ? "bool" : to_string(*type),
                         dimensions_.has(name) ? name : "1");
    notes.comment(fmt::format("Fill in {}, of type {}{}. A struct is a list of its members.", name,
                              argument.type, std::string(argument.pointers, '*')));
    return "FILL_IN_" + name;
  }

  TomlValue write_struct(const Signature& kernel, const Parameter& argument,
                         const std::vector<Parameter>& members, SweepWriter& notes) {
    notes.comment(fmt::format("{} is a {}, with the members {}.", argument.name, argument.type,
                              join(members, ", ", [](const Parameter& member) {
                                return member.name.empty() ? "(padding)" : member.name;
                              })));
    std::vector<std::string> values;
    values.reserve(members.size());
    for (const Parameter& member : members)
      values.push_back(member.name.empty() ? "u8(0)" : write_argument(kernel, member, {}, notes));
    return TomlValue::strings(values);
  }

  TomlValue write_arguments(const Signature& kernel, SweepWriter& notes) {
    count_for(kernel);
    std::vector<TomlValue> all;
    for (const Parameter& argument : kernel.arguments) {
      const std::vector<Parameter> members = members_of(kernel, argument);
      const LaunchSite::Argument given =
          site_ ? site_->arguments[all.size()] : LaunchSite::Argument();
      all.push_back(members.empty()
                        ? TomlValue::string(write_argument(kernel, argument, given, notes))
                        : write_struct(kernel, argument, members, notes));
    }
    return TomlValue::list(all);
  }

  static TomlValue guess_values(const Parameter& parameter, bool is_threads) {
    if (parameter.type == "typename") return only_value(guess_type(parameter));
    if (parameter.type == "bool")
      return TomlValue::list({TomlValue::boolean(false), TomlValue::boolean(true)});
    if (is_threads) return numbers({"64", "128", "256"});
    if (!parameter.fallback.empty()) return only_value(parameter.fallback);
    return is_integer(parameter) ? numbers({"1", "2", "4"})
                                 : only_value("FILL_IN_" + parameter.name);
  }

  // A template argument at the launch is kept as the parameter's only value. One that the host
  // function takes from its own template is left to be guessed.
  std::optional<TomlValue> values_at_launch(const Signature& kernel,
                                            const Parameter& parameter) const {
    const auto index = static_cast<std::size_t>(&parameter - kernel.templates.data());
    if (!site_ || index >= site_->templates.size()) return {};
    const auto& [as_written, expression] = site_->templates[index];
    if (std::ranges::count(site_->host.templates, as_written, &Parameter::name) > 0) return {};
    if (is_integer(parameter) && expression.empty()) return {};
    if (parameter.type == "bool") {
      if (as_written != "true" && as_written != "false") return {};
      return TomlValue::list({TomlValue::boolean(as_written == "true")});
    }
    // An element type that kjit does not know is the host's alias, such as PyTorch's scalar_t.
    if (std::ranges::count(kernel.arguments, parameter.name, &Parameter::type) > 0 &&
        !scalar_type(as_written))
      return {};
    return only_value(is_integer(parameter) ? expression : as_written);
  }

  void write_launcher(const Signature& host) {
    std::vector<std::string> arguments;
    for (const Parameter& one : host.arguments) {
      const std::optional<ElementType> type = scalar_type(one.type);
      if (one.type.ends_with("Stream_t")) {
        arguments.emplace_back("stream");
      } else if (one.pointers == 1) {
        arguments.push_back(buffer_passed_as_.contains(one.name) ? buffer_passed_as_.at(one.name)
                                                                 : "FILL_IN_" + one.name);
      } else if (one.pointers == 0 && type) {
        arguments.push_back(
            fmt::format("{}({})", to_string(*type), dimensions_.has(one.name) ? one.name : "1"));
      } else {
        return;  // such as a torch::Tensor
      }
    }
    if (host.name.empty() || host.name == "main") return;
    const std::string instance = join(
        host.templates, ", ", [](const Parameter& one) { return fmt::format("{{{}}}", one.name); });
    SweepWriter keys;
    keys.add("launcher", instance_of(host.name, instance));
    keys.add("args", TomlValue::strings(arguments));
    kernels_.comment(
        "To tune the host function as it stands, put these in place of the entry and its launch:");
    kernels_.comment(keys.text());
  }

  void write_geometry(const Signature& kernel, const std::string& threads) {
    const std::vector<std::string> block =
        site_ && !site_->block.empty() ? site_->block : std::vector{threads};
    const std::vector<std::string> guessed_grid{
        fmt::format("ceil_div({}, {})", count_for(kernel), block[0])};
    if (site_ && (site_->grid.empty() || site_->block.empty() || site_->shared_bytes.empty())) {
      kernels_.comment(
          fmt::format("Part of the launch in {} could not be read: check the next three keys.",
                      site_->host.name));
    }
    kernels_.add("grid",
                 TomlValue::strings(site_ && !site_->grid.empty() ? site_->grid : guessed_grid));
    kernels_.add("block", TomlValue::strings(block));
    if (site_ && !site_->shared_bytes.empty() && site_->shared_bytes != "0") {
      kernels_.add("shared_bytes", TomlValue::string(site_->shared_bytes));
    } else {
      kernels_.comment("shared_bytes = 0  # dynamic shared memory");
    }
  }

  void write_kernel(const Signature& kernel) {
    site_ = find_launch(text_, kernel, outline_.macros);
    const bool has_block = site_ && !site_->block.empty();
    SweepWriter notes;
    const TomlValue arguments = write_arguments(kernel, notes);
    Section params;
    std::string threads;
    int best_score = 1;
    for (const auto* all : {&kernel.templates, &std::as_const(outline_.macros)}) {
      for (const Parameter& one : *all)
        best_score = std::max(best_score, block_size_score(kernel, one));
    }
    for (const Parameter& one : site_ ? site_->parameters : std::vector<Parameter>()) {
      if (!dimensions_.has(one.name))
        params.add(one.name, guess_values(one, one.fallback.empty() && has_block &&
                                                   site_->block[0] == one.name));
    }
    const auto add_param = [&](const Parameter& parameter,
                               const std::optional<TomlValue>& values = {}) {
      std::string name = parameter.name.empty()
                             ? fmt::format("PARAM{}", params.lines().text().size())
                             : parameter.name;
      if (dimensions_.has(name) || buffers_.has(name)) name += "_PARAM";
      const bool is_threads =
          !has_block && threads.empty() && block_size_score(kernel, parameter) >= best_score;
      if (is_threads) threads = name;
      params.add(name, values.value_or(guess_values(
                           parameter, is_threads || (has_block && site_->block[0] == name))));
      return name;
    };
    const std::string instance = join(kernel.templates, ", ", [&](const Parameter& one) {
      const auto index = static_cast<std::size_t>(&one - kernel.templates.data());
      // A number that the launch works out stays an expression, so that it follows the geometry.
      if (site_ && index < site_->templates.size()) {
        const std::string& expression = site_->templates[index].expression;
        if (expression.find_first_not_of("0123456789") != std::string::npos)
          return fmt::format("{{{}}}", expression);
      }
      return fmt::format("{{{}}}", add_param(one, values_at_launch(kernel, one)));
    });
    std::vector<std::string> defines(outline_.macros.size());
    std::ranges::transform(outline_.macros, defines.begin(), add_param);
    if (threads.empty() && !has_block) add_param({"int", "THREADS"});

    if (!outline_.undefined.empty()) {
      notes.comment(fmt::format(
          "The source does not define {}.\nTo tune one, add it to `defines` and to the parameters.",
          join(outline_.undefined, ", ")));
    }
    std::string name = kernel.name;
    while (!names_.insert(name).second) name += "_";  // an overload

    kernels_.blank_line();
    kernels_.start_item("kernel");
    if (name != kernel.name) kernels_.add("name", TomlValue::string(name));
    write_program(kernels_);
    kernels_.add("entry", instance_of(kernel.name, instance));
    if (!defines.empty()) kernels_.add("defines", TomlValue::strings(defines));
    write_geometry(kernel, threads);
    kernels_.append(notes);
    kernels_.add("args", arguments);
    if (site_) write_launcher(site_->host);
    kernels_.comment("where = []  # conditions that a configuration must meet");
    kernels_.comment(
        fmt::format(R"(bytes = "8 * {}"  # moved by one launch, for GB/s; `flops` likewise)",
                    count_for(kernel)));
    kernels_.blank_line();
    kernels_.comment("Every combination of these is tried.");
    kernels_.start_table(spec::TomlKey::dotted("kernel", "params"));
    kernels_.append(params.lines());
  }

  SweepWriter write_reference(const Signature& kernel) {
    site_.reset();
    SweepWriter unused_notes;
    const TomlValue arguments = write_arguments(kernel, unused_notes);
    SweepWriter table;
    table.start_table("reference");
    write_program(table);
    table.add("entry", TomlValue::string(kernel.name));
    table.add("grid", only_value(fmt::format("ceil_div({}, 128)", count_for(kernel))));
    table.add("block", numbers({"128"}));
    table.add("args", arguments);
    table.add("rtol", TomlValue::number("1e-4"));
    table.add("atol", TomlValue::number("1e-5"));
    return table;
  }

  SourceOutline outline_;
  std::string_view text_;
  TomlValue source_;
  BuildContext context_;
  std::vector<cxx::Code> readings_;  // which `declarations_` point into
  std::vector<cxx::Declaration> declarations_;
  std::optional<LaunchSite> site_;                       // of the kernel that is being written
  std::map<std::string, std::string> buffer_passed_as_;  // by the argument at a launch
  std::map<std::string, std::string> buffer_types_;      // by name

  Section dimensions_;
  Section buffers_;
  SweepWriter kernels_;  // and the reference
  std::set<std::string> names_;
};

}  // namespace

std::string write_skeleton(const SourceOutline& outline, std::string_view text,
                           const std::string& source, const BuildContext& context) {
  return Skeleton(outline, text, source, context).write();
}

}  // namespace kjit::init
