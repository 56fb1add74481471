#include "cache/manifest.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <numeric>
#include <set>
#include <tuple>

#include "base/files.hpp"
#include "base/text.hpp"
#include "kjit/error.hpp"

namespace kjit::cache {
namespace {

constexpr char pin_mark = 'p';
constexpr char aliasing_mark = 'a';

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

// The innermost root that holds `path`, or -1.
int root_of(std::string_view path, const Roots& roots) {
  int best = -1;
  for (int i = 0; i < std::ssize(roots); ++i) {
    if (is_within(path, roots[i]) && (best < 0 || roots[i].size() > roots[best].size())) best = i;
  }
  return best;
}

std::string placeholder(std::size_t root) { return fmt::format("\x1f{}\x1f", root); }

std::string describe_change(const std::string& path, PathKind before, PathKind now) {
  if (now == PathKind::unreadable) return path + " cannot be read";
  if (before == PathKind::missing) return path + " exists now, and did not before";
  return path + (now == PathKind::missing ? " no longer exists" : " has changed");
}

// A compiler finds nothing in a folder that it may not enter, such as another user's on PATH.
bool is_out_of_reach(const std::string& path) {
  return ::eaccess(path.c_str(), F_OK) != 0 && errno == EACCES;
}

// The outermost missing folder above a missing path, or the path itself.
std::string outermost_missing(std::string path) {
  while (Stamp::of(parent_path(path)).kind == PathKind::missing) path = parent_path(path);
  return path;
}

}  // namespace

Fingerprint layout_of(const Roots& roots) {
  Hasher hasher;
  hasher.add(roots.size());
  for (std::size_t inner = 0; inner < roots.size(); ++inner) {
    for (std::size_t outer = 0; outer < roots.size(); ++outer) {
      if (inner == outer || !is_within(roots[inner], roots[outer])) continue;
      hasher.add(inner).add(outer).add(std::string_view(roots[inner]).substr(roots[outer].size()));
    }
  }
  return hasher.finish();
}

std::string without_roots(std::string_view log, const Roots& roots) {
  std::vector<std::size_t> longest_first(roots.size());
  std::iota(longest_first.begin(), longest_first.end(), 0);
  std::stable_sort(longest_first.begin(), longest_first.end(),
                   [&](std::size_t a, std::size_t b) { return roots[a].size() > roots[b].size(); });
  std::string text(log);
  for (const std::size_t i : longest_first)
    text = replace_all(text, roots[i] + "/", placeholder(i));
  return text;
}

std::string with_roots(std::string_view log, const Roots& roots) {
  std::string text(log);
  for (std::size_t i = 0; i < roots.size() && !text.empty(); ++i) {
    text = replace_all(text, placeholder(i), roots[i] + "/");
  }
  return text;
}

Manifest::Manifest(const std::map<std::string, Observation>& seen, const Roots& roots,
                   bool pinned) {
  for (const auto& [path, found] : seen) {
    const int root = root_of(path, roots);
    dependencies_.push_back({root, path.substr(root < 0 ? 0 : roots[root].size()), found});
  }
  std::sort(dependencies_.begin(), dependencies_.end(), [](const auto& a, const auto& b) {
    return std::tie(a.root, a.path) < std::tie(b.root, b.path);
  });
  if (pinned) pinned_to_ = location_of(roots);
  find_duplicates();
  aliasing_ = aliasing(roots);
}

// Leaves out the roots that hold no file, since their paths cannot appear in the output.
Fingerprint Manifest::location_of(const Roots& roots) const {
  std::set<int> used{0};
  for (const Dependency& dependency : dependencies_) {
    if (dependency.found.kind == PathKind::file) used.insert(dependency.root);
  }
  Hasher hasher;
  for (int i = 0; i < std::ssize(roots); ++i) hasher.add(used.contains(i) ? roots[i] : "");
  return hasher.finish();
}

void Manifest::find_duplicates() {
  std::map<Fingerprint, int> counts;
  for (const Dependency& dependency : dependencies_)
    counts[dependency.found.contents] += static_cast<int>(dependency.found.kind == PathKind::file);
  for (std::size_t i = 0; i < dependencies_.size(); ++i) {
    if (counts[dependencies_[i].found.contents] > 1) duplicates_.push_back(i);
  }
}

Fingerprint Manifest::aliasing(const Roots& roots) const {
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t> first_seen;
  Hasher hasher;
  for (const std::size_t i : duplicates_) {
    const auto& [root, path, found] = dependencies_[i];
    const Stamp stamp = Stamp::of((root < 0 ? "" : roots[root]) + path);
    hasher.add(first_seen.try_emplace({stamp.device, stamp.inode}, i).first->second);
  }
  return hasher.finish();
}

// Records end in a NUL: "a<fingerprint>", "p<fingerprint>", or "<kind>[<fingerprint> for a
// file]<root>:<path>".
std::string Manifest::serialize() const {
  std::string bytes = aliasing_mark + aliasing_.hex() + '\0';
  if (pinned_to_) bytes += pin_mark + pinned_to_->hex() + '\0';
  for (const auto& [root, path, found] : dependencies_) {
    bytes += static_cast<char>(found.kind);
    if (found.kind == PathKind::file) bytes += found.contents.hex();
    bytes += fmt::format("{}:{}", root, path) + '\0';
  }
  return bytes;
}

Manifest Manifest::parse(std::string_view bytes) {
  const auto require = [](bool holds) {
    if (!holds) throw Error(ErrorCode::storage, "a header manifest is damaged");
  };
  Manifest manifest;
  for (const std::string& record : split(bytes, '\0')) {
    std::string_view rest = std::string_view(record).substr(1);
    Dependency dependency{-1, "", {static_cast<PathKind>(record[0])}};
    const bool is_mark = record[0] == pin_mark || record[0] == aliasing_mark;
    if (is_mark || dependency.found.kind == PathKind::file) {
      const auto fingerprint = Fingerprint::from_hex(rest.substr(0, 2 * Fingerprint::size));
      require(fingerprint.has_value());
      dependency.found.contents = *fingerprint;
      rest.remove_prefix(2 * Fingerprint::size);
    }
    if (record[0] == pin_mark) manifest.pinned_to_ = dependency.found.contents;
    if (record[0] == aliasing_mark) manifest.aliasing_ = dependency.found.contents;
    if (is_mark) continue;
    const auto [end, error] =
        std::from_chars(rest.data(), rest.data() + rest.size(), dependency.root);
    require(error == std::errc() && *end == ':' && dependency.root >= -1);
    dependency.path = end + 1;
    manifest.dependencies_.push_back(std::move(dependency));
  }
  manifest.find_duplicates();
  return manifest;
}

std::map<std::string, Fingerprint> Manifest::files(const Roots& roots, std::size_t count) const {
  std::map<std::string, Fingerprint> contents;
  for (const auto& [root, relative, found] : dependencies_) {
    if (found.kind == PathKind::file && root < static_cast<int>(count))
      contents[(root < 0 ? "" : roots.at(root)) + relative] = found.contents;
  }
  return contents;
}

std::vector<std::string> Manifest::missing_files(const Roots& roots, std::size_t count) const {
  std::vector<std::string> paths;
  for (const auto& [root, relative, found] : dependencies_) {
    if (found.kind == PathKind::missing && root >= 0 && root < static_cast<int>(count))
      paths.push_back(roots.at(root) + relative);
  }
  return paths;
}

std::optional<std::string> Manifest::first_change(const Roots& roots,
                                                  FileObserver& observer) const {
  if (pinned_to_ && *pinned_to_ != location_of(roots)) {
    return "the files have moved, and the binary depends on their absolute paths";
  }
  std::string path;
  std::string missing;  // Most failed look-ups lie under a few missing folders.
  for (const auto& [root, relative, found] : dependencies_) {
    if (root >= std::ssize(roots)) return "the include folders differ";
    path.assign(root < 0 ? "" : roots[root]).append(relative);
    const bool was_missing = found.kind == PathKind::missing;
    if (was_missing && !missing.empty() && is_within(path, missing)) continue;
    const Observation now = observer.observe(path);
    if (was_missing && now.kind == PathKind::unreadable && is_out_of_reach(path)) continue;
    if (now != found) return describe_change(path, found.kind, now.kind);
    if (was_missing) missing = outermost_missing(path);
  }
  if (!duplicates_.empty() && aliasing(roots) != aliasing_)
    return "a header has turned from a link into a copy, or back";
  return std::nullopt;
}

}  // namespace kjit::cache
