#include "client/init/skeleton.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/json.hpp"
#include "base/text.hpp"
#include "client/expr/elements.hpp"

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
  return type == "void" ? ElementType::u8 : sweep::parse_cxx_type(type);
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
  if (parameter.type == "typename" || parameter.type == "bool") return 0;
  if (parameter.name == kernel.launch_bound) return 3;
  if (contains(name, "threads")) return 2;
  return name == "block" || mentions(name, "block_size blocksize block_dim") ? 1 : 0;
}

class Skeleton {
 public:
  Skeleton(SourceOutline outline, const std::string& source)
      : outline_(std::move(outline)), source_(quoted_text(source)) {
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
    return concat("# A sweep for ", source_,
                  ". Every size and launch below is a guess: correct them, then run\n"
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
  static std::vector<const Parameter*> sizes_of(const Signature& kernel) {
    std::vector<const Parameter*> sizes;
    for (const Parameter& argument : kernel.arguments) {
      const std::optional<ElementType> type = scalar_type(argument.type);
      if (argument.pointers == 0 && type && !is_floating(*type) && argument.type != "bool")
        sizes.push_back(&argument);
    }
    return sizes;
  }

  // An element count that is enough for a matrix of any two of the kernel's size arguments.
  std::string count_for(const Signature& kernel) {
    const std::vector<const Parameter*> sizes = sizes_of(kernel);
    for (const Parameter* size : sizes)
      dimensions_.add(size->name, sizes.size() == 1 ? "1048576" : "1024");
    if (sizes.empty()) dimensions_.add("elements", "1048576");
    return sizes.empty()       ? "elements"
           : sizes.size() == 1 ? sizes[0]->name
                               : concat(sizes[0]->name, " * ", sizes[1]->name);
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
      if (argument.pointers == 1) {
        all.push_back(write_buffer(kernel, argument, name, notes));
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
    return "[1, 2, 4]";
  }

  std::string write_kernel(const Signature& kernel) {
    std::string notes;
    const std::string arguments = write_arguments(kernel, notes);
    Section params;
    std::string threads;
    int best_score = 1;
    for (const auto* all : {&kernel.templates, &std::as_const(outline_.macros)}) {
      for (const Parameter& one : *all)
        best_score = std::max(best_score, block_size_score(kernel, one));
    }
    const auto add_param = [&](const Parameter& parameter) {
      std::string name =
          parameter.name.empty() ? concat("PARAM", params.text().size()) : parameter.name;
      if (dimensions_.has(name) || buffers_.has(name)) name += "_PARAM";
      const bool is_threads = threads.empty() && block_size_score(kernel, parameter) >= best_score;
      if (is_threads) threads = name;
      params.add(name, guess_values(parameter, is_threads));
      return name;
    };
    const std::string instance = join(kernel.templates, ", ", [&](const Parameter& one) {
      return concat("{", add_param(one), "}");
    });
    const std::string defines = join(
        outline_.macros, ", ", [&](const Parameter& one) { return quoted_text(add_param(one)); });
    if (threads.empty()) add_param({"int", "THREADS"});

    if (!outline_.undefined.empty()) {
      notes += concat("# The source does not define ", join(outline_.undefined, ", "),
                      ".\n# To tune one, add it to `defines` and to the parameters.\n");
    }
    std::string name = kernel.name;
    while (!names_.insert(name).second) name += "_";  // an overload
    return concat("\n[[kernel]]\n",
                  name == kernel.name ? "" : concat("name = ", quoted_text(name), "\n"),
                  "source = ", source_, "\nentry = \"", kernel.name,
                  instance.empty() ? "" : concat("<", instance, ">"), "\"\n",
                  defines.empty() ? "" : concat("defines = [", defines, "]\n"),
                  "grid = [\"ceil_div(", count_for(kernel), ", ", threads, ")\"]\nblock = [\"",
                  threads, "\"]\n", notes, arguments, "# where = [\"", threads,
                  " <= 1024\"]  # conditions that a configuration must meet\n"
                  "# shared_bytes = 0  # dynamic shared memory\n"
                  "# bytes = \"8 * ",
                  count_for(kernel),
                  "\"  # moved by one launch, for GB/s; `flops` likewise\n\n"
                  "# Every combination of these is tried.\n[kernel.params]\n",
                  params.text());
  }

  // `prefix` starts each line: "# " to comment the table out, or else empty.
  std::string write_reference(const Signature& kernel, const std::string& prefix) {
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
  std::string source_;
  Section dimensions_;
  Section buffers_;
  std::set<std::string> names_;
};

}  // namespace

std::string write_skeleton(const SourceOutline& outline, const std::string& source) {
  return Skeleton(outline, source).write();
}

}  // namespace kjit::init
