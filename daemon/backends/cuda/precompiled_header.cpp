#include "daemon/backends/cuda/precompiled_header.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/lexer.hpp"
#include "base/text.hpp"

namespace kjit::backends::cuda {
namespace {

const std::string header_file = "header.pch";

// Below this, loading a precompiled header saves too little to repay making it.
constexpr std::size_t min_header_bytes = 100'000;

// The directives that a source opens with, through its last #include outside any #if.
std::string_view opening_of(std::string_view source) {
  std::size_t end = 0;
  int depth = 0;
  bool included = false;
  for (const Token& token : lex(source)) {
    if (token.kind != Token::Kind::directive) break;
    const std::vector<Token> words = lex_directive(token);
    if (words.empty()) continue;
    if (words[0] == "line") return {};
    depth +=
        static_cast<int>(words[0].text.starts_with("if")) - static_cast<int>(words[0] == "endif");
    included = included || words[0] == "include";
    if (depth == 0 && std::exchange(included, false)) end = token.text.end() - source.begin();
  }
  return source.substr(0, end);
}

cache::Fingerprint fingerprint_opening(const compile::Job& job) {
  const protocol::Program& program = job.program;
  cache::Hasher hasher;
  hasher.add(program.path).add(program.target.arch).add(compile::prelude_lines(job));
  hasher.add_all(program.options.flags).add_all(job.include_dirs);
  hasher.add_all(program.options.pre_includes).add(opening_of(program.text));
  for (const auto& [name, text] : program.options.headers) hasher.add(name).add(text);
  return hasher.finish();
}

}  // namespace

PrecompiledHeader::Input PrecompiledHeader::Input::of(const compile::Job& job,
                                                      const std::string& path) {
  const cache::Stamp& stamp = job.files.peek(path).stamp;
  return {job.files.as_served(path), stamp.device, stamp.inode};
}

void PrecompiledHeader::remember_headers(const compile::Job& job) {
  identifiers_.reset();
  texts_ = {std::string(opening_of(job.program.text))};
  for (const auto& [name, text] : job.program.options.headers) texts_.push_back(text);
  users_paste_tokens_ = contains(join(texts_, " "), "##");
  std::size_t bytes = 0;
  job.files.for_each_used([&](const std::string& path, const compile::FileTracker::File& file) {
    bytes += texts_.emplace_back(file.text).size();
    users_paste_tokens_ = users_paste_tokens_ || (job.is_users(path) && contains(file.text, "##"));
  });
  pays_ = bytes >= min_header_bytes;
}

// Token pasting can spell any name. The toolkit's headers paste only names of their own.
bool PrecompiledHeader::may_affect_headers(const NamedValue& define) {
  if (!identifiers_) {
    identifiers_.emplace();
    for (const std::string& text : texts_) {
      for (const Token& token : lex_through_directives(text)) {
        if (token.is_identifier()) identifiers_->insert(token.text);
      }
    }
  }
  const std::string_view name = std::string_view(define.name).substr(0, define.name.find('('));
  const auto prefixes = {"_", "CCCL", "CUB", "CUDA", "LIBCU", "NV", "THRUST", "NDEBUG"};
  return users_paste_tokens_ || identifiers_->contains(name) ||
         std::any_of(prefixes.begin(), prefixes.end(),
                     [&](const char* prefix) { return name.starts_with(prefix); });
}

bool PrecompiledHeader::is_current(const compile::Job& job) const {
  return made_ && made_->key == planned_key_ &&
         std::all_of(made_->files.begin(), made_->files.end(),
                     [&](const auto& file) { return Input::of(job, file.first) == file.second; });
}

std::optional<PrecompiledHeader::Plan> PrecompiledHeader::plan(const compile::Job& job) {
  if (!pays_ || fingerprint_opening(job) != opening_) return std::nullopt;

  std::vector<NamedValue> early;
  late_.clear();
  for (const NamedValue& define : job.program.options.defines) {
    (may_affect_headers(define) ? early : late_).push_back(define);
  }
  // An early macro that names another, or pastes tokens, could lead the headers to a late one.
  const std::string early_values =
      join(early, " ", [](const auto& define) { return define.value; });
  if (contains(early_values, "##") ||
      std::any_of(late_.begin(), late_.end(), [&](const auto& late) {
        return contains(early_values, late.name.substr(0, late.name.find('(')));
      })) {
    early = job.program.options.defines;
    late_.clear();
  }

  const std::string_view source = job.program.text;
  const std::string_view opening = opening_of(source);
  const std::string before = concat(compile::prelude_lines(job), compile::define_lines(early),
                                    compile::pre_include_lines(job.program), opening);
  const cache::Fingerprint previous_key =
      std::exchange(planned_key_, cache::Hasher().add(opening_).add(before).finish());
  const bool usable = is_current(job);
  if (usable) {
    for (const auto& [path, input] : made_->files) job.files.use(path);
  } else if (!early.empty() && planned_key_ != previous_key) {
    return std::nullopt;  // a sweep over these macros would make a new header each time
  } else {
    made_.reset();
    remove_tree(header_file);
  }
  // NVRTC refuses to precompile past a #line, so the opening's own lines are not renumbered.
  const auto next_line =
      static_cast<std::size_t>(1 + std::count(opening.begin(), opening.end(), '\n'));
  return Plan{
      !usable, (usable ? "--use-pch=" : "--create-pch=") + header_file,
      concat(before, "\n#pragma nv_hdrstop\n#include <kjit/opened.h>\n",
             compile::define_lines(late_), compile::line_directive(next_line, job.program.path),
             source.substr(opening.size()), "\n\n")};
}

bool PrecompiledHeader::learn(const compile::Job& job, bool created) {
  const cache::Fingerprint opening = fingerprint_opening(job);
  if (!created && opening == opening_) return true;
  opening_ = opening;
  remember_headers(job);
  if (!created) {
    made_.reset();  // `texts_` no longer describes it
    remove_tree(header_file);
    return true;
  }
  if (std::any_of(late_.begin(), late_.end(),
                  [&](const auto& late) { return may_affect_headers(late); })) {
    return false;
  }
  made_ = Made{planned_key_, {}};
  job.files.for_each_used([&](const std::string& path, const auto& file) {
    if (file.in_opening) made_->files[path] = Input::of(job, path);
  });
  return true;
}

}  // namespace kjit::backends::cuda
