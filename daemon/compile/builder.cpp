#include "daemon/compile/builder.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "cache/manifest.hpp"
#include "daemon/compile/request.hpp"

namespace kjit::compile {
namespace {

// Part of every cache key. Increase it when a change to kjit makes the same request compile to a
// different result.
constexpr int key_version = 1;

// A pass that fails early may hide headers that only the next one reaches.
constexpr int max_adapted_passes = 4;

// Names for the texts that are not files. Files are named by their absolute paths.
const std::string source_name = "source";
std::string header_name(const NamedValue& header) { return "memory/" + header.name; }

Sources texts_in_request(const protocol::Program& program) {
  Sources texts{{source_name, program.text}, {"defines", define_lines(program.options.defines)}};
  for (const NamedValue& header : program.options.headers)
    texts[header_name(header)] = header.value;
  return texts;
}

std::string without_byte_order_mark(std::string text) {  // NVRTC refuses one
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

// `compiled` has every text, the toolchain's headers too, as the compiler saw it.
std::string why_uncacheable(const Sources& compiled, const FileTracker& files) {
  if (!files.has_started()) return "the compiler's file accesses cannot be followed";
  for (const std::string_view macro : {"__DATE__", "__TIME__", "__TIMESTAMP__"}) {
    if (may_expand(compiled, macro)) return concat("it uses ", macro);
  }
  std::string reason;
  files.for_each_used([&](const std::string& path, const FileTracker::File& file) {
    if (file.found.kind == cache::PathKind::unreadable) reason = path + " is not a readable file";
  });
  return reason;
}

std::uint64_t max_compile_bytes() {
  const std::uint64_t machine_mib = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE) >> 20;
  return number_in_environment("KJIT_COMPILE_MIB", std::min<std::uint64_t>(16384, machine_mib / 2),
                               1 << 30)
         << 20;
}

// A compiler may report these errors as it would an error in the source, which would be cached.
void throw_if_system_error(const std::string& log) {
  for (const char* system_error : {"No space left on device", "Disk quota exceeded",
                                   "Read-only file system", "Too many open files"}) {
    if (contains(log, system_error)) throw Error(ErrorCode::compiler_crash, log);
  }
}

}  // namespace

Builder::Builder(Backend backend, std::unique_ptr<Compiler> compiler)
    : compiler_(std::move(compiler)),
      headers_(install_kernel_headers(backend)),
      toolchain_(compiler_->describe()) {
  // The compiler is identified by the contents of its files. A patch release keeps its version
  // number, and a copy on another machine should have the same identity.
  toolchain_.stamp = cache::combined_stamp(toolchain_.files);
  cache::Hasher identity;
  identity.add(key_version).add(toolchain_.description).add(headers_.fingerprint);
  for (const std::string& file : toolchain_.files) {
    if (is_file(file)) identity.add(cache::Fingerprint::of_file(file));
  }
  toolchain_.identity = identity.finish().hex();
  toolchain_.max_memory_bytes = max_compile_bytes();
}

bool Builder::is_user_file(const std::string& path) const {
  return std::none_of(toolchain_.include_dirs.begin(), toolchain_.include_dirs.end(),
                      [&](const std::string& dir) { return path.starts_with(dir + "/"); });
}

// The first pass compiles the files unchanged. Host code is removed only if that fails, so a source
// that compiles is never altered.
CompileResult Builder::compile_adapting(const protocol::Build& request, FileTracker& files,
                                        Sources& compiled) {
  std::vector<std::string> include_dirs = request.program.options.include_dirs;
  include_dirs.push_back(headers_.include_dir);

  const auto translate = [&](const std::string& text) {
    return compiler_->translate(without_byte_order_mark(text));
  };
  const auto run_pass = [&](const Sources& texts, bool adapted) {
    protocol::Program program = request.program;
    program.text = translate(texts.at(source_name));
    for (NamedValue& header : program.options.headers) {
      header.value = translate(texts.at(header_name(header)));
    }
    files.begin_pass([&](const std::string& path, const FileTracker::File& file) {
      if (!is_user_file(path)) return std::optional<std::string>();
      const auto edited = texts.find(path);
      return std::optional(translate(edited != texts.end() ? edited->second : file.text));
    });
    return compiler_->compile({program, request.entries, include_dirs, adapted, files,
                               [this](const std::string& path) { return is_user_file(path); }});
  };

  Sources originals = compiled = texts_in_request(request.program);
  CompileResult result = run_pass(compiled, false);
  for (int pass = 0; pass < max_adapted_passes && result.binary.empty() && result.is_cxx; ++pass) {
    const std::size_t known = originals.size();
    files.for_each_used([&](const std::string& path, const FileTracker::File& file) {
      if (is_user_file(path) && !file.text.empty()) originals.emplace(path, file.text);
    });
    if (pass > 0 && originals.size() == known) break;
    compiled = without_host_code(originals, request.entries);
    result = run_pass(compiled, true);
  }
  files.for_each_used([&](const std::string& path, const FileTracker::File& file) {
    compiled.try_emplace(path, file.text);
  });
  return result;
}

bool Builder::depends_on_location(const protocol::Program& program, Sources compiled,
                                  const CompileResult& result) const {
  std::erase_if(compiled, [&](const auto& text) { return !is_user_file(text.first); });
  const cache::Roots roots = roots_of(program, toolchain_);
  const auto mentions_root = [&](std::string_view text) {
    return std::any_of(roots.begin(), roots.end(),
                       [&](const std::string& root) { return contains(text, root); });
  };
  // __FILE__ can affect the binary without its text appearing there, as in sizeof(__FILE__).
  return mentions_root(result.binary) || mentions_root(pre_include_lines(program)) ||
         may_expand(compiled, "__FILE__") ||
         std::any_of(compiled.begin(), compiled.end(),
                     [&](const auto& text) { return mentions_root(text.second); });
}

protocol::Built Builder::build(const protocol::Build& request) {
  const auto started = std::chrono::steady_clock::now();
  const protocol::Program& program = request.program;
  FileTracker files(program.path, current_directory() + "/");
  Sources compiled;
  CompileResult result = compile_adapting(request, files, compiled);
  if (result.binary.empty()) throw_if_system_error(result.log);

  protocol::Built built;
  built.used_precompiled_header = result.used_precompiled_header;
  if (request.entries.size() > 1) {
    built.inseparable = !result.separable;
    if (result.binary.empty() || built.inseparable) return built;
  }
  if (result.binary.empty())
    result.kernels = {{.error = ErrorCode::compile_error, .log = result.log}};

  std::map<std::string, cache::Observation> seen;
  files.for_each_used([&](const std::string& path, const auto& file) { seen[path] = file.found; });
  built.uncacheable = why_uncacheable(compiled, files);
  const bool pinned = depends_on_location(program, std::move(compiled), result);
  built.manifest = cache::Manifest(seen, roots_of(program, toolchain_), pinned).serialize();
  built.binary = std::move(result.binary);
  built.kernels = std::move(result.kernels);
  const auto share = (std::chrono::steady_clock::now() - started) / built.kernels.size();
  for (KernelInfo& kernel : built.kernels) {
    kernel.compile_time = std::chrono::duration_cast<std::chrono::microseconds>(share);
    kernel.compiler = toolchain_.description;
  }
  return built;
}

}  // namespace kjit::compile
