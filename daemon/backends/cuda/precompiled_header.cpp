#include "daemon/backends/cuda/precompiled_header.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cxx/lexer.hpp"

namespace kjit::backends::cuda {
namespace {

const std::string header_file = "header.pch";

// With less included text than this, a precompiled header saves less time than it takes to create.
constexpr std::size_t min_header_bytes = 100'000;

// The directives at the start of a source, through its last #include outside any #if.
std::string_view preamble_of(std::string_view source) {
  std::size_t end = 0;
  int depth = 0;
  bool included = false;
  for (const cxx::Token& token : cxx::lex(source)) {
    if (token.kind != cxx::Token::Kind::directive) break;
    const std::vector<cxx::Token> words = lex_directive(token);
    if (words.empty()) continue;
    if (words[0] == "line") return {};
    depth +=
        static_cast<int>(words[0].text.starts_with("if")) - static_cast<int>(words[0] == "endif");
    included = included || words[0] == "include";
    if (depth == 0 && std::exchange(included, false)) end = token.text.end() - source.begin();
  }
  return source.substr(0, end);
}

cache::Fingerprint fingerprint_preamble(const compile::Job& job) {
  const protocol::Program& program = job.program;
  cache::Hasher hasher;
  hasher.add(program.path).add(program.target.arch).add(compile::prelude_lines(job));
  hasher.add_all(program.options.flags).add_all(job.include_dirs).add_all(job.late_include_dirs);
  hasher.add_all(program.options.pre_includes).add(preamble_of(program.text));
  for (const auto& [name, text] : program.options.headers) hasher.add(name).add(text);
  return hasher.finish();
}

}  // namespace

PrecompiledHeader::Input PrecompiledHeader::Input::of(const compile::Job& job,
                                                      const std::string& path) {
  const Stamp& stamp = job.files.peek(path).stamp;
  return {job.files.as_served(path), stamp.device, stamp.inode};
}

void PrecompiledHeader::remember_headers(const compile::Job& job) {
  identifiers_.reset();
  texts_ = {std::string(preamble_of(job.program.text))};
  for (const auto& [name, text] : job.program.options.headers) texts_.push_back(text);
  user_code_pastes_tokens_ = contains(join(texts_, " "), "##");
  std::size_t bytes = 0;
  job.files.for_each_used([&](const std::string& path, const compile::FileTracker::File& file) {
    bytes += texts_.emplace_back(file.text).size();
    user_code_pastes_tokens_ =
        user_code_pastes_tokens_ || (job.is_user_file(path) && contains(file.text, "##"));
  });
  worthwhile_ = bytes >= min_header_bytes;
}

// Token pasting in the user's code can form any name. The toolkit's headers paste only names of
// their own.
bool PrecompiledHeader::may_affect_headers(const NamedValue& define) {
  if (!identifiers_) {
    identifiers_.emplace();
    for (const std::string& text : texts_) {
      for (const cxx::Token& token : cxx::lex_through_directives(text)) {
        if (token.is_identifier()) identifiers_->insert(token.text);
      }
    }
  }
  const std::string_view name = std::string_view(define.name).substr(0, define.name.find('('));
  const auto prefixes = {"_", "CCCL", "CUB", "CUDA", "LIBCU", "NV", "THRUST", "NDEBUG"};
  return user_code_pastes_tokens_ || identifiers_->contains(name) ||
         std::any_of(prefixes.begin(), prefixes.end(),
                     [&](const char* prefix) { return name.starts_with(prefix); });
}

bool PrecompiledHeader::is_current(const compile::Job& job) const {
  return created_ && created_->key == planned_key_ &&
         std::all_of(created_->files.begin(), created_->files.end(),
                     [&](const auto& file) { return Input::of(job, file.first) == file.second; });
}

std::optional<PrecompiledHeader::Plan> PrecompiledHeader::plan(const compile::Job& job) {
  if (!worthwhile_ || fingerprint_preamble(job) != preamble_) return std::nullopt;

  std::vector<NamedValue> early;
  late_defines_.clear();
  for (const NamedValue& define : job.program.options.defines) {
    (may_affect_headers(define) ? early : late_defines_).push_back(define);
  }
  // An early macro that names another, or pastes tokens, could make the headers use a late macro.
  const std::string early_values =
      join(early, " ", [](const auto& define) { return define.value; });
  if (contains(early_values, "##") ||
      std::any_of(late_defines_.begin(), late_defines_.end(), [&](const auto& late) {
        return contains(early_values, late.name.substr(0, late.name.find('(')));
      })) {
    early = job.program.options.defines;
    late_defines_.clear();
  }

  const std::string_view source = job.program.text;
  const std::string_view preamble = preamble_of(source);
  const std::string before =
      fmt::format("{}{}{}{}", compile::prelude_lines(job), compile::define_lines(early),
                  compile::pre_include_lines(job.program), preamble);
  const cache::Fingerprint previous_key =
      std::exchange(planned_key_, cache::Hasher().add(preamble_).add(before).finish());
  const bool usable = is_current(job);
  if (usable) {
    for (const auto& [path, input] : created_->files) job.files.use(path);
  } else if (!early.empty() && planned_key_ != previous_key) {
    return std::nullopt;  // a sweep over these macros would make a new header each time
  } else {
    created_.reset();
    remove_tree(header_file);
  }
  // NVRTC refuses to precompile past a #line, so the preamble's lines are not renumbered.
  const auto next_line =
      static_cast<std::size_t>(1 + std::count(preamble.begin(), preamble.end(), '\n'));
  return Plan{!usable, (usable ? "--use-pch=" : "--create-pch=") + header_file,
              fmt::format("{}\n#pragma nv_hdrstop\n#include <kjit/opened.h>\n{}{}{}\n\n", before,
                          compile::define_lines(late_defines_),
                          compile::line_directive(next_line, job.program.path),
                          source.substr(preamble.size()))};
}

bool PrecompiledHeader::record_compile(const compile::Job& job, bool created) {
  const cache::Fingerprint preamble = fingerprint_preamble(job);
  if (!created && preamble == preamble_) return true;
  preamble_ = preamble;
  remember_headers(job);
  if (!created) {
    created_.reset();  // `texts_` no longer describes the header
    remove_tree(header_file);
    return true;
  }
  if (std::any_of(late_defines_.begin(), late_defines_.end(),
                  [&](const auto& late) { return may_affect_headers(late); })) {
    return false;
  }
  created_ = CreatedHeader{planned_key_, {}};
  job.files.for_each_used([&](const std::string& path, const auto& file) {
    if (file.in_preamble) created_->files[path] = Input::of(job, path);
  });
  return true;
}

}  // namespace kjit::backends::cuda
