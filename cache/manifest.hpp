#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/file_observer.hpp"
#include "cache/fingerprint.hpp"

namespace kjit::cache {

// The absolute folders that a compile searches: the source's, then each include folder. Paths are
// stored relative to these, so that a moved checkout still hits.
using Roots = std::vector<std::string>;

// Which roots lie inside which. It belongs in the request's key: it decides which root a path is
// counted under.
Fingerprint layout_of(const Roots& roots);

// A compiler's log with the roots taken out, and put back.
std::string without_roots(std::string_view log, const Roots& roots);
std::string with_roots(std::string_view log, const Roots& roots);

// Every path that a compile looked at, and what it found. Failed look-ups count too: a header
// created there later would shadow the one that was used.
class Manifest {
 public:
  Manifest() = default;
  // `pinned` is for output that depends on where the roots are, as with __FILE__.
  Manifest(const std::map<std::string, Observation>& seen, const Roots& roots, bool pinned);

  // Throws on damaged input.
  static Manifest parse(std::string_view bytes);
  std::string serialize() const;

  // The first thing that is no longer as it was, in words.
  std::optional<std::string> first_change(const Roots& roots, FileObserver& observer) const;

 private:
  struct Dependency {
    int root;          // -1 where `path` is absolute
    std::string path;  // empty for the root itself, and otherwise starting with '/'
    Observation found;
  };

  void find_twins();
  Fingerprint aliasing(const Roots& roots) const;

  std::vector<Dependency> dependencies_;  // sorted
  // Files with the contents of another. #pragma once cares which of them are one and the same file.
  std::vector<std::size_t> twins_;
  Fingerprint aliasing_;
  std::optional<Fingerprint> pinned_to_;
};

}  // namespace kjit::cache
