#include "tools/init/skeleton.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/json.hpp"
#include "base/text.hpp"
#include "spec/expr/elements.hpp"
#include "tools/init/launch_sites.hpp"

namespace kjit::init {
namespace {

// A JSON string is also a valid TOML string.
std::string quoted_text(const std::string& text) { return dump_json(text, -1); }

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

  void add(const std::string& key, const std::string& value) {
    if (keys_.insert(key).second) text_ += fmt::format("{} = {}\n", key, value);
  }

  const std::string& text() const { return text_; }

 private:
  std::set<std::string> keys_;
  std::string text_;
};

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
      if (own[i].name.empty()) own[i].name = fmt::format("argument{}", i);
      if (contains(" in null name None True False ", fmt::format(" {} ", own[i].name)))
        own[i].name += "_";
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
  Skeleton(SourceOutline outline, std::string_view text, const std::string& source)
      : outline_(std::move(outline)), text_(text), source_(quoted_text(source)) {
    name_arguments(outline_.kernels);
  }

  std::string write() {
    const auto& all = outline_.kernels;
    auto reference = std::find_if(all.begin(), all.end(), [](const Signature& kernel) {
      return mentions(kernel.name, "reference _ref naive golden") && kernel.templates.empty();
    });
    if (all.size() == 1) reference = all.end();
    std::string kernels;
    for (auto kernel = all.begin(); kernel != all.end(); ++kernel) {
      if (kernel != reference) kernels += write_kernel(*kernel);
    }
    const std::string checking = reference != all.end()
                                     ? write_reference(*reference, "")
                                     : write_reference({"reference", {}, all[0].arguments}, "# ");
    return fmt::format(
        "# A sweep for {}.\n# Sizes, and any launch that the source lacks, are guesses: correct "
        "them, then run\n#   kjit sweep THIS_FILE --dry-run\n\n# Lists are crossed, and each point "
        "is tuned on its own.\n[[problem]]\n{}\n# `count` is in elements. An input must come back "
        "unchanged; \"out\" must be written in full;\n# \"inout\" starts from random data. Set "
        "rotate = false for what stays in the cache in production.\n[buffers]\n{}{}{}",
        source_, dimensions_.text(), buffers_.text(), kernels, checking);
  }

 private:
  std::vector<std::string> sizes_of(const Signature& kernel) const {
    if (site_) return site_->dimensions;
    std::vector<std::string> sizes;
    for (const Parameter& argument : kernel.arguments) {
      if (is_integer(argument)) sizes.push_back(argument.name);
    }
    return sizes;
  }

  // An element count that is enough for a matrix of any two of the kernel's size arguments.
  std::string count_for(const Signature& kernel) {
    const std::vector<std::string> sizes = sizes_of(kernel);
    for (const std::string& size : sizes)
      dimensions_.add(size, sizes.size() == 1 ? "1048576" : "1024");
    if (sizes.empty()) dimensions_.add("elements", "1048576");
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
                           std::string& notes) {
    std::string count = count_for(kernel);
    std::optional<ElementType> type = scalar_type(argument.type);
    if (const char lanes = argument.type.empty() ? ' ' : argument.type.back();
        !type && lanes >= '2' && lanes <= '4') {  // float4
      if ((type = scalar_type(argument.type.substr(0, argument.type.size() - 1))))
        count += fmt::format(" * {}", std::string(1, lanes));
    }
    std::string spelling = type ? std::string(to_string(*type)) : "f32";
    if (template_named(kernel, argument.type) != nullptr) {
      spelling = fmt::format("{{{}}}", argument.type);
    } else if (!type) {
      notes += fmt::format("# {} points to {}, which kjit does not know: correct its type.\n", name,
                           argument.type);
    }
    const std::string fill = type && !is_floating(*type) ? ", fill = \"randint(0, 100)\"" : "";
    const std::string value = fmt::format(R"({{ type = "{}", count = "{}"{}{} }})", spelling, count,
                                          fill, argument.is_const ? "" : ", role = \"inout\"");
    if (dimensions_.has(name)) name += "_data";
    buffers_.add(name, value);  // kernels that share a name share the buffer
    return name;
  }

  std::string write_arguments(const Signature& kernel, std::string& notes) {
    count_for(kernel);
    std::vector<std::string> all;
    for (const Parameter& argument : kernel.arguments) {
      const std::string& name = argument.name;
      const Parameter* generic = template_named(kernel, argument.type);
      const std::optional<ElementType> type =
          scalar_type(generic != nullptr ? guess_type(*generic) : argument.type);
      const LaunchSite::Argument given =
          site_ ? site_->arguments[all.size()] : LaunchSite::Argument();
      if (argument.pointers == 1 && argument.type != "function") {
        all.push_back(write_buffer(kernel, argument, name, notes));
        buffer_passed_as_[given.as_written] = all.back();
      } else if (type && !given.expression.empty()) {
        all.push_back(fmt::format("{}({})", to_string(*type), given.expression));
      } else if (argument.pointers == 0 && type) {
        all.push_back(fmt::format("{}({})", argument.type == "bool" ? "bool" : to_string(*type),
                                  dimensions_.has(name) ? name : "1"));
      } else {
        notes += fmt::format("# Fill in {}, of type {}{}. A struct is a list of its members.\n",
                             name, argument.type, std::string(argument.pointers, '*'));
        all.push_back("FILL_IN_" + name);
      }
    }
    return fmt::format("args = [{}]\n", join(all, ", ", quoted_text));
  }

  static std::string guess_values(const Parameter& parameter, bool is_threads) {
    if (parameter.type == "typename")
      return fmt::format("[{}]", quoted_text(guess_type(parameter)));
    if (parameter.type == "bool") return "[false, true]";
    if (is_threads) return "[64, 128, 256]";
    const bool is_number = !parameter.fallback.empty() &&
                           parameter.fallback.find_first_not_of("0123456789") == std::string::npos;
    if (!parameter.fallback.empty())
      return fmt::format("[{}]", is_number ? parameter.fallback : quoted_text(parameter.fallback));
    return is_integer(parameter) ? "[1, 2, 4]" : fmt::format(R"(["FILL_IN_{}"])", parameter.name);
  }

  // A template argument at the launch is kept as the parameter's only value. One that the host
  // function takes from its own template is left to be guessed.
  std::string values_at_launch(const Signature& kernel, const Parameter& parameter) const {
    const auto index = static_cast<std::size_t>(&parameter - kernel.templates.data());
    if (!site_ || index >= site_->templates.size()) return "";
    const auto& [as_written, expression] = site_->templates[index];
    if (std::ranges::count(site_->host.templates, as_written, &Parameter::name) > 0) return "";
    if (is_integer(parameter) && expression.empty()) return "";
    if (parameter.type == "bool")
      return as_written == "true" || as_written == "false" ? fmt::format("[{}]", as_written) : "";
    // An element type that kjit does not know is the host's alias, such as PyTorch's scalar_t.
    if (std::ranges::count(kernel.arguments, parameter.name, &Parameter::type) > 0 &&
        !scalar_type(as_written))
      return "";
    const std::string& text = is_integer(parameter) ? expression : as_written;
    return fmt::format("[{}]", text.find_first_not_of("0123456789") == std::string::npos
                                   ? text
                                   : quoted_text(text));
  }

  std::string write_launcher(const Signature& host) const {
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
        return "";
      }  // such as a torch::Tensor
    }
    if (host.name.empty() || host.name == "main") return "";
    const std::string instance = join(
        host.templates, ", ", [](const Parameter& one) { return fmt::format("{{{}}}", one.name); });
    return fmt::format(
        "# To tune the host function as it stands, put these in place of the entry and its "
        "launch:\n# launcher = \"{}{}\"\n# args = [{}]\n",
        host.name, instance.empty() ? "" : fmt::format("<{}>", instance),
        join(arguments, ", ", quoted_text));
  }

  std::string write_geometry(const Signature& kernel, const std::string& threads) {
    const auto as_list = [](const std::vector<std::string>& sizes) {
      return fmt::format("[{}]\n", join(sizes, ", ", quoted_text));
    };
    const std::vector<std::string> block =
        site_ && !site_->block.empty() ? site_->block : std::vector{threads};
    const std::vector<std::string> guessed_grid{
        fmt::format("ceil_div({}, {})", count_for(kernel), block[0])};
    const bool has_shared = site_ && !site_->shared_bytes.empty() && site_->shared_bytes != "0";
    const bool is_partial =
        site_ && (site_->grid.empty() || site_->block.empty() || site_->shared_bytes.empty());
    return fmt::format(
        "{}grid = {}block = {}{}",
        is_partial
            ? fmt::format(
                  "# Part of the launch in {} could not be read: check the next three keys.\n",
                  site_->host.name)
            : "",
        as_list(site_ && !site_->grid.empty() ? site_->grid : guessed_grid), as_list(block),
        has_shared ? fmt::format("shared_bytes = {}\n", quoted_text(site_->shared_bytes))
                   : "# shared_bytes = 0  # dynamic shared memory\n");
  }

  std::string write_kernel(const Signature& kernel) {
    site_ = find_launch(text_, kernel, outline_.macros);
    const bool has_block = site_ && !site_->block.empty();
    std::string notes;
    const std::string arguments = write_arguments(kernel, notes);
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
    const auto add_param = [&](const Parameter& parameter, const std::string& values = "") {
      std::string name =
          parameter.name.empty() ? fmt::format("PARAM{}", params.text().size()) : parameter.name;
      if (dimensions_.has(name) || buffers_.has(name)) name += "_PARAM";
      const bool is_threads =
          !has_block && threads.empty() && block_size_score(kernel, parameter) >= best_score;
      if (is_threads) threads = name;
      params.add(name,
                 values.empty()
                     ? guess_values(parameter, is_threads || (has_block && site_->block[0] == name))
                     : values);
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
    const std::string defines = join(
        outline_.macros, ", ", [&](const Parameter& one) { return quoted_text(add_param(one)); });
    if (threads.empty() && !has_block) add_param({"int", "THREADS"});

    if (!outline_.undefined.empty()) {
      notes += fmt::format(
          "# The source does not define {}.\n# To tune one, add it to `defines` and to the "
          "parameters.\n",
          join(outline_.undefined, ", "));
    }
    std::string name = kernel.name;
    while (!names_.insert(name).second) name += "_";  // an overload
    return fmt::format(
        "\n[[kernel]]\n{}source = {}\nentry = \"{}{}\"\n{}{}{}{}{}# where = []  # conditions that "
        "a configuration must meet\n# bytes = \"8 * {}\"  # moved by one launch, for GB/s; `flops` "
        "likewise\n\n# Every combination of these is tried.\n[kernel.params]\n{}",
        name == kernel.name ? "" : fmt::format("name = {}\n", quoted_text(name)), source_,
        kernel.name, instance.empty() ? "" : fmt::format("<{}>", instance),
        defines.empty() ? "" : fmt::format("defines = [{}]\n", defines),
        write_geometry(kernel, threads), notes, arguments, site_ ? write_launcher(site_->host) : "",
        count_for(kernel), params.text());
  }

  // `prefix` starts each line: "# " to comment the table out, or else empty.
  std::string write_reference(const Signature& kernel, const std::string& prefix) {
    site_.reset();
    std::string notes;
    Signature typed = kernel;
    if (!prefix.empty()) typed.templates = outline_.kernels[0].templates;
    const std::string arguments = write_arguments(typed, notes);
    const std::string table = fmt::format(
        "[reference]\nsource = {}\nentry = \"{}\"\ngrid = [\"ceil_div({}, 128)\"]\nblock = "
        "[128]\n{}rtol = 1e-4\natol = 1e-5\n",
        source_, kernel.name, count_for(kernel), arguments);
    return fmt::format(
        "\n# A plain kernel that gives the right answer. Without one, a wrong kernel can win.\n{}",
        join(split(table, '\n'), "",
             [&](const std::string& line) { return fmt::format("{}{}\n", prefix, line); }));
  }

  SourceOutline outline_;
  std::string_view text_;
  std::string source_;
  std::optional<LaunchSite> site_;                       // of the kernel that is being written
  std::map<std::string, std::string> buffer_passed_as_;  // by the argument at a launch

  Section dimensions_;
  Section buffers_;
  std::set<std::string> names_;
};

}  // namespace

std::string write_skeleton(const SourceOutline& outline, std::string_view text,
                           const std::string& source) {
  return Skeleton(outline, text, source).write();
}

}  // namespace kjit::init
