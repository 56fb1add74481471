#include "daemon/host_code/adapter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "daemon/compile/request.hpp"

namespace kjit::compile {
namespace {

// Removing a declaration can break others that name it, which the next pass then finds.
constexpr int max_passes = 16;
constexpr std::size_t max_dropped_notes = 5;

// A header with this many errors and no device code belongs to a host library, such as fmt.
constexpr std::size_t min_host_library_errors = 8;

// Names for the texts that are not files. Files are named by their absolute paths.
const std::string source_name = "source";
std::string header_name(const std::string& name) { return "memory/" + name; }

std::string without_byte_order_mark(std::string text) {  // NVRTC refuses one
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

bool quotes_any(const Diagnostic& error, const std::function<bool(const std::string&)>& matches) {
  return std::ranges::any_of(error.quoted_names(), matches);
}

bool is_torch_namespace(const std::string& name) {
  return name == "at" || name == "c10" || name == "torch";
}

bool is_failed_assertion(const Diagnostic& error) {
  return error.message.starts_with("static assertion failed");
}

}  // namespace

bool is_user_file(const std::string& path, const protocol::Toolchain& toolchain) {
  const auto holds = [&](const std::string& dir) { return path.starts_with(dir + "/"); };
  return std::ranges::none_of(toolchain.include_dirs, holds) &&
         std::ranges::none_of(toolchain.library_dirs, holds);
}

Adapter::Adapter(Compiler& compiler, const protocol::Toolchain& toolchain,
                 std::string own_include_dir, const protocol::Build& request, FileTracker& files)
    : compiler_(compiler),
      toolchain_(toolchain),
      own_include_dir_(std::move(own_include_dir)),
      program_(request.program),
      entries_(request.entries),
      files_(files),
      strips_(!compiler.takes_host_code()),
      host_headers_(files, toolchain.library_dirs.at(0), program_.options.include_dirs,
                    [this](const std::string& path) {
                      return path.starts_with('/') && !is_user_file(path) &&
                             !host_headers_.is_torch_file(path);
                    }),
      stripper_(entries_, program_.options.launcher),
      own_{{source_name, program_.text}, {"defines", define_lines(program_.options.defines)}} {
  for (const auto& [name, text] : program_.options.headers) own_[header_name(name)] = text;
  files.set_supplier([this](const std::string& name) { return host_headers_.supply(name); });
}

bool Adapter::is_user_file(const std::string& path) const {
  return path.starts_with('/') && compile::is_user_file(path, toolchain_) &&
         !host_headers_.is_torch_file(path);
}

std::string Adapter::name_of(const std::string& file_in_log) const {
  if (file_in_log == program_.path) return source_name;
  return own_.contains(header_name(file_in_log)) ? header_name(file_in_log) : file_in_log;
}

std::optional<std::string> Adapter::serve(const std::string& path, const std::string& text) const {
  if (!strips_) return std::nullopt;
  if (std::optional<std::string> replacement = host_headers_.replacement(path, text))
    return replacement;
  if (!own_.contains(path) && !is_user_file(path) && !host_headers_.is_torch_file(path))
    return std::nullopt;
  const auto edited = edited_.find(path);
  return compiler_.translate(
      without_byte_order_mark(edited != edited_.end() ? edited->second : text), program_.options);
}

CompileResult Adapter::run_pass() {
  protocol::Program program = program_;
  const auto adapt = [&](const std::string& name, std::string& text) {
    text = serve(name, text).value_or(without_byte_order_mark(text));
  };
  adapt(source_name, program.text);
  for (auto& [name, text] : program.options.headers) adapt(header_name(name), text);
  files_.begin_pass([this](const std::string& path, const FileTracker::File& file) {
    return serve(path, file.text);
  });
  Job job{program,
          entries_,
          program.options.include_dirs,
          toolchain_.library_dirs,
          extra_headers_,
          files_,
          [this](const std::string& path) { return is_user_file(path); }};
  job.include_dirs.push_back(own_include_dir_);
  if (strips_) job.late_include_dirs.emplace_back(FileTracker::supplied_dir);
  return compiler_.compile(job);
}

void Adapter::note_files() {
  files_.for_each_used([&](const std::string& path, const FileTracker::File& file) {
    if (is_user_file(path) && !file.text.empty() && !host_headers_.replacement(path, file.text))
      own_.try_emplace(path, file.text);
  });
  host_headers_.note_includes(own_);
}

bool Adapter::add_header(const std::string& header) {
  if (std::ranges::count(extra_headers_, header) > 0) return false;
  extra_headers_.push_back(header);
  return true;
}

// PyTorch's build passes these options, so an extension may rely on them.
bool Adapter::adapt_options(const std::vector<Diagnostic>& errors) {
  CompileOptions& options = program_.options;
  const std::size_t before = options.flags.size() + options.defines.size();
  bool uses_torch = false;
  files_.for_each_used([&](const std::string& path, const FileTracker::File& file) {
    uses_torch = uses_torch || (!file.text.empty() && host_headers_.is_torch_file(path));
  });
  for (const Diagnostic& error : errors) {
    if (contains(error.message, "#error") && contains(error.message, "C++20"))
      add_default(options.flags, "-std=c++20", {"-std", "--std"});
    if (!uses_torch || !error.message.starts_with("more than one") || !contains(error.text, "__"))
      continue;
    options.defines = merge_defines(options.defines, {{"__CUDA_NO_HALF_OPERATORS__", "1"},
                                                      {"__CUDA_NO_HALF_CONVERSIONS__", "1"},
                                                      {"__CUDA_NO_BFLOAT16_CONVERSIONS__", "1"},
                                                      {"__CUDA_NO_HALF2_OPERATORS__", "1"}});
  }
  return options.flags.size() + options.defines.size() > before;
}

// These headers are slow to read, so only a program that needs one gets it.
bool Adapter::bring_in_headers(const std::vector<Diagnostic>& errors) {
  if (errors.empty()) return false;
  bool changed = host_headers_.bring_in_torch_types();
  if (program_.target.backend != Backend::cuda) return changed;
  for (const Diagnostic& error : errors) {
    const bool is_from_std =
        error.message.starts_with("namespace \"std\" has no member") ||
        error.message.starts_with("class \"std::") ||
        (error.message.starts_with("no instance of") && contains(error.message, "\"std::"));
    if (is_from_std && add_header("kjit/cuda_std.h")) {
      std::rotate(extra_headers_.begin(), extra_headers_.end() - 1, extra_headers_.end());
      changed = true;
    }
    const auto is_runtime_name = [](const std::string& name) {
      return name.starts_with("cuda") && name != "cuda";
    };
    if (quotes_any(error, is_runtime_name) && add_header("kjit/device_runtime.h")) changed = true;
  }
  return changed;
}

bool Adapter::update_texts() {
  Sources edited = stripper_.edited();
  return std::exchange(edited_, edited) != edited;
}

// An overload for one of PyTorch's types that was left out can never be the one that is called.
Stripper::Scope Adapter::scope_for(const Diagnostic& error, const Place& place) const {
  if (host_headers_.is_torch_file(place.file) ||
      (error.message.starts_with("namespace ") && quotes_any(error, is_torch_namespace)))
    return error.is_in_instantiation ? Stripper::Scope::unneeded : Stripper::Scope::overloads;
  return Stripper::Scope::unneeded;
}

bool Adapter::is_in_needed_code(const Diagnostic& error) const {
  return std::ranges::none_of(error.places, [&](const Place& place) {
    return stripper_.is_removed(place) || stripper_.can_remove(place, Stripper::Scope::host_code);
  });
}

// The outermost place is tried first, since an instantiation may fail where its template is sound.
void Adapter::remove_failing_code(const Diagnostic& error, bool may_remove_device_code) {
  if (std::ranges::any_of(error.places,
                          [&](const Place& place) { return stripper_.is_removed(place); }))
    return;
  for (auto place = error.places.rbegin(); place != error.places.rend(); ++place) {
    const bool is_torch = host_headers_.is_torch_file(place->file);
    if (is_failed_assertion(error) && !is_torch) return;
    const auto scope =
        may_remove_device_code || is_torch ? scope_for(error, *place) : Stripper::Scope::host_code;
    if (!stripper_.can_remove(*place, scope)) continue;
    const std::optional<std::string> device_code = stripper_.remove(*place, scope);
    if (device_code && !is_torch)
      dropped_notes_.push_back(fmt::format("note: left out '{}', which the entry does not use: {}",
                                           *device_code,
                                           replace_all(error.heading, " error:", "")));
    return;
  }
}

// The mildest remedies come first, because one error often causes others.
bool Adapter::adapt_sources(std::vector<Diagnostic> errors) {
  Sources library;
  files_.for_each_used([&](const std::string& path, const FileTracker::File& file) {
    if (host_headers_.is_torch_file(path) && !host_headers_.replacement(path, file.text))
      library[path] = file.text;
  });
  library.insert(own_.begin(), own_.end());
  stripper_.add(library);

  bool changed = false;
  std::map<std::string, std::size_t> errors_by_file;
  for (Diagnostic& error : errors) {
    for (Place& place : error.places) {
      place.file = name_of(place.file);
      stripper_.remove_host_code(place.file);
    }
    if (!error.places.empty() &&
        ++errors_by_file[error.places[0].file] == min_host_library_errors &&
        !program_.options.launcher && !host_headers_.is_torch_file(error.places[0].file))
      stripper_.remove_host_library(error.places[0].file);
    const auto is_editable = [&](const Place& place) { return library.contains(place.file); };
    if (!error.places.empty() && std::ranges::none_of(error.places, is_editable) &&
        !is_missing_header(error.message))
      changed = host_headers_.leave_out_toolkit_header_at(error.places[0]) || changed;
  }
  const bool is_first = add_header("kjit/implicit.h");
  if (is_first &&
      std::ranges::all_of(errors, [](const Diagnostic& error) { return error.places.empty(); })) {
    for (const auto& [name, text] : own_) stripper_.remove_host_code(name);
  }
  if (changed || stripper_.has_removed_anything()) stripper_.remove_host_code(source_name);
  changed = update_texts() || changed;

  std::vector<Diagnostic> in_needed_code;
  std::ranges::copy_if(errors, std::back_inserter(in_needed_code), [&](const Diagnostic& error) {
    const bool is_librarys = std::ranges::any_of(error.places, [&](const Place& place) {
      return host_headers_.is_torch_file(place.file) &&
             stripper_.can_remove(place, scope_for(error, place));
    });
    return !is_librarys && is_in_needed_code(error);
  });
  if (is_first) {
    std::erase_if(in_needed_code,
                  [](const Diagnostic& error) { return !quotes_any(error, is_torch_namespace); });
    if (!in_needed_code.empty()) host_headers_.bring_in_torch_types();
    return true;
  }
  changed = bring_in_headers(in_needed_code) || changed;
  changed = adapt_options(in_needed_code) || changed;

  // Other device code may fail for want of what kjit left out. An unknown name in a program that
  // lacks no header is the user's own mistake.
  const bool lacks_headers = !host_headers_.left_out().empty();
  for (const Diagnostic& error : errors) {
    if (changed && error.is_in_instantiation) continue;  // the change may mend it
    const bool is_kjits =
        lacks_headers ||
        (is_unknown_name(error)
             ? quotes_any(error,
                          [&](const std::string& name) { return stripper_.has_removed(name); })
             : stripper_.has_removed_anything());
    remove_failing_code(error, !changed && is_kjits);
  }

  if (update_texts() || changed) return true;

  // The last errors must be about the user's own text, and not about what was removed from it.
  for (const Diagnostic& error : errors) {
    std::vector<std::string> names = error.quoted_names();
    if (names.empty()) {  // as in "qualified name is not allowed"; the line of source follows
      for (const Token& token :
           lex_through_directives(std::string_view(error.text).substr(error.heading.size())))
        names.emplace_back(token.text);
    }
    for (const std::string& name : names) stripper_.restore(name);
    if (error.message.starts_with("no operator") || contains(error.message, "operator()"))
      stripper_.restore("operator");
  }
  return update_texts();
}

std::string Adapter::notes(bool failed) const {
  std::vector<std::string> lines = dropped_notes_;
  lines.resize(std::min(lines.size(), max_dropped_notes));
  if (const std::vector<std::string> names = host_headers_.left_out(); failed && !names.empty())
    lines.push_back("note: these headers were left out, as host code: " + join(names, ", "));

  if (std::string note = host_headers_.torch_note(); !note.empty())
    lines.push_back(std::move(note));
  return join(lines, "\n");
}

// nvcc makes these visible in every file, so `#ifndef M_PI` is false there.
bool Adapter::tests_implicit_macro() {
  note_files();
  return std::ranges::any_of(own_, [](const auto& file) {
    const std::set<std::string> tested = tested_macros(file.second);
    return std::ranges::any_of(tested, [](const std::string& name) {
      return name.starts_with("M_") || name == "CHAR_BIT" || name == "INFINITY" || name == "NAN" ||
             name.ends_with("INT_MAX") || name.ends_with("INT_MIN");
    });
  });
}

CompileResult Adapter::compile() {
  CompileResult result = run_pass();
  if (strips_ && !result.binary.empty() && tests_implicit_macro() && add_header("kjit/implicit.h"))
    result = run_pass();
  for (int pass = 1;
       pass < max_passes && result.binary.empty() && result.is_cxx && result.separable; ++pass) {
    const std::vector<Diagnostic> errors = errors_in(result.log);
    if (strips_) note_files();
    if (!(strips_ ? adapt_sources(errors) : adapt_options(errors))) break;
    result = run_pass();
  }
  if (result.binary.empty()) result.log = errors_first(result.log);
  if (!strips_) return result;

  note_files();
  if (const std::optional<std::string> error =
          result.binary.empty() ? std::nullopt : host_headers_.find_lost_macro(own_texts()))
    return {.log = *error};
  const std::string added = notes(result.binary.empty());
  // These are kjit's doing: libcu++ defines a macro of the stand-ins again, or a function lost its
  // callers.
  const auto is_noise = [&](const Place& place, std::string_view heading) {
    return host_headers_.is_torch_file(place.file) ||
           (!is_user_file(place.file) && contains(heading, own_include_dir_)) ||
           (!edited_.empty() &&
            (contains(heading, "never referenced") || contains(heading, "#1142-D")));
  };
  const auto append = [&](std::string& log) {
    log = trim(fmt::format("{}\n{}", without_warnings(log, is_noise), added));
  };
  append(result.log);
  for (KernelInfo& kernel : result.kernels) append(kernel.log);
  return result;
}

Sources Adapter::own_texts() const {
  Sources texts = own_;
  for (auto& [name, text] : texts) {
    if (const auto edited = edited_.find(name); edited != edited_.end()) text = edited->second;
  }
  return texts;
}

Sources Adapter::compiled_texts() const {
  Sources texts = edited_;
  texts.insert(own_.begin(), own_.end());
  files_.for_each_used([&](const std::string& path, const FileTracker::File& file) {
    if (!file.text.empty())
      texts.try_emplace(path, strips_
                                  ? host_headers_.replacement(path, file.text).value_or(file.text)
                                  : file.text);
  });
  return texts;
}

}  // namespace kjit::compile
