#include "tools/init/skeleton.hpp"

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
    if (keys_.insert(key).second) text_ += concat(key, " = ", value, "\n");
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
      if (own[i].name.empty()) own[i].name = concat("argument", i);
      if (contains(" in null name None True False ", concat(" ", own[i].name, " ")))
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
    return concat(
        "# A sweep for ", source_,
        ".\n# Sizes, and any launch that the source lacks, are guesses: correct them, then run\n"
        "#   kjit sweep THIS_FILE --dry-run\n\n"
        "# Lists are crossed, and each point is tuned on its own.\n[[problem]]\n",
        dimensions_.text(),
        "\n# `count` is in elements. An input must come back unchanged; \"out\" must be "
        "written in full;\n"
        "# \"inout\" starts from random data. Set rotate = false for what stays in the "
        "cache in production.\n"
        "[buffers]\n",
        buffers_.text(), kernels, checking);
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
                               : concat(sizes[0], " * ", sizes[1]);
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
        count += concat(" * ", std::string(1, lanes));
    }
    std::string spelling = type ? std::string(to_string(*type)) : "f32";
    if (template_named(kernel, argument.type) != nullptr) {
      spelling = concat("{", argument.type, "}");
    } else if (!type) {
      notes += concat("# ", name, " points to ", argument.type,
                      ", which kjit does not know: correct its type.\n");
    }
    const std::string fill = type && !is_floating(*type) ? ", fill = \"randint(0, 100)\"" : "";
    const std::string value = concat("{ type = \"", spelling, "\", count = \"", count, "\"", fill,
                                     argument.is_const ? "" : ", role = \"inout\"", " }");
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
        all.push_back(concat(to_string(*type), "(", given.expression, ")"));
      } else if (argument.pointers == 0 && type) {
        all.push_back(concat(argument.type == "bool" ? "bool" : to_string(*type), "(",
                             dimensions_.has(name) ? name : "1", ")"));
      } else {
        notes +=
            concat("# Fill in ", name, ", of type ", argument.type,
                   std::string(argument.pointers, '*'), ". A struct is a list of its members.\n");
        all.push_back("FILL_IN_" + name);
      }
    }
    return concat("args = [", join(all, ", ", quoted_text), "]\n");
  }

  static std::string guess_values(const Parameter& parameter, bool is_threads) {
    if (parameter.type == "typename") return concat("[", quoted_text(guess_type(parameter)), "]");
    if (parameter.type == "bool") return "[false, true]";
    if (is_threads) return "[64, 128, 256]";
    const bool is_number = !parameter.fallback.empty() &&
                           parameter.fallback.find_first_not_of("0123456789") == std::string::npos;
    if (!parameter.fallback.empty())
      return concat("[", is_number ? parameter.fallback : quoted_text(parameter.fallback), "]");
    return is_integer(parameter) ? "[1, 2, 4]" : concat("[\"FILL_IN_", parameter.name, "\"]");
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
      return as_written == "true" || as_written == "false" ? concat("[", as_written, "]") : "";
    // An element type that kjit does not know is the host's alias, such as PyTorch's scalar_t.
    if (std::ranges::count(kernel.arguments, parameter.name, &Parameter::type) > 0 &&
        !scalar_type(as_written))
      return "";
    const std::string& text = is_integer(parameter) ? expression : as_written;
    return concat(
        "[", text.find_first_not_of("0123456789") == std::string::npos ? text : quoted_text(text),
        "]");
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
            concat(to_string(*type), "(", dimensions_.has(one.name) ? one.name : "1", ")"));
      } else {
        return "";
      }  // such as a torch::Tensor
    }
    if (host.name.empty() || host.name == "main") return "";
    const std::string instance =
        join(host.templates, ", ", [](const Parameter& one) { return concat("{", one.name, "}"); });
    return concat(
        "# To tune the host function as it stands, put these in place of the entry and its "
        "launch:\n# launcher = \"",
        host.name, instance.empty() ? "" : concat("<", instance, ">"), "\"\n# args = [",
        join(arguments, ", ", quoted_text), "]\n");
  }

  std::string write_geometry(const Signature& kernel, const std::string& threads) {
    const auto as_list = [](const std::vector<std::string>& sizes) {
      return concat("[", join(sizes, ", ", quoted_text), "]\n");
    };
    const std::vector<std::string> block =
        site_ && !site_->block.empty() ? site_->block : std::vector{threads};
    const std::vector<std::string> guessed_grid{
        concat("ceil_div(", count_for(kernel), ", ", block[0], ")")};
    const bool has_shared = site_ && !site_->shared_bytes.empty() && site_->shared_bytes != "0";
    const bool is_partial =
        site_ && (site_->grid.empty() || site_->block.empty() || site_->shared_bytes.empty());
    return concat(is_partial ? concat("# Part of the launch in ", site_->host.name,
                                      " could not be read: check the next three keys.\n")
                             : "",
                  "grid = ", as_list(site_ && !site_->grid.empty() ? site_->grid : guessed_grid),
                  "block = ", as_list(block),
                  has_shared ? concat("shared_bytes = ", quoted_text(site_->shared_bytes), "\n")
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
          parameter.name.empty() ? concat("PARAM", params.text().size()) : parameter.name;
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
          return concat("{", expression, "}");
      }
      return concat("{", add_param(one, values_at_launch(kernel, one)), "}");
    });
    const std::string defines = join(
        outline_.macros, ", ", [&](const Parameter& one) { return quoted_text(add_param(one)); });
    if (threads.empty() && !has_block) add_param({"int", "THREADS"});

    if (!outline_.undefined.empty()) {
      notes += concat("# The source does not define ", join(outline_.undefined, ", "),
                      ".\n# To tune one, add it to `defines` and to the parameters.\n");
    }
    std::string name = kernel.name;
    while (!names_.insert(name).second) name += "_";  // an overload
    return concat(
        "\n[[kernel]]\n", name == kernel.name ? "" : concat("name = ", quoted_text(name), "\n"),
        "source = ", source_, "\nentry = \"", kernel.name,
        instance.empty() ? "" : concat("<", instance, ">"), "\"\n",
        defines.empty() ? "" : concat("defines = [", defines, "]\n"),
        write_geometry(kernel, threads), notes, arguments, site_ ? write_launcher(site_->host) : "",
        "# where = []  # conditions that a configuration must meet\n"
        "# bytes = \"8 * ",
        count_for(kernel),
        "\"  # moved by one launch, for GB/s; `flops` likewise\n\n"
        "# Every combination of these is tried.\n[kernel.params]\n",
        params.text());
  }

  // `prefix` starts each line: "# " to comment the table out, or else empty.
  std::string write_reference(const Signature& kernel, const std::string& prefix) {
    site_.reset();
    std::string notes;
    Signature typed = kernel;
    if (!prefix.empty()) typed.templates = outline_.kernels[0].templates;
    const std::string arguments = write_arguments(typed, notes);
    const std::string table = concat(
        "[reference]\nsource = ", source_, "\nentry = \"", kernel.name, "\"\ngrid = [\"ceil_div(",
        count_for(kernel), ", 128)\"]\nblock = [128]\n", arguments, "rtol = 1e-4\natol = 1e-5\n");
    return concat(
        "\n# A plain kernel that gives the right answer. Without one, a wrong kernel can win.\n",
        join(split(table, '\n'), "",
             [&](const std::string& line) { return concat(prefix, line, "\n"); }));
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
