#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "cache/fingerprint.hpp"
#include "cache/manifest.hpp"
#include "protocol/messages.hpp"

namespace kjit::compile {

// The default architecture for `host`: the widest that kjit builds for on this CPU.
std::string native_arch();

// Makes paths absolute, and moves -I, -D and -include out of the flags, so that every input is
// where the cache can see it. Throws on what no compiler could use. It touches no file.
void normalize(protocol::Program& program, const std::string& working_dir);

// `common` with `own` added, each in place of any of the same name.
std::vector<NamedValue> merge_defines(std::vector<NamedValue> common,
                                      const std::vector<NamedValue>& own);

cache::Roots roots_of(const protocol::Program& program, const protocol::Toolchain& toolchain);

// Everything known before compiling that decides the output, in parts, so that a miss can be
// explained. No absolute path is in it.
class RequestKey {
 public:
  RequestKey(const protocol::Program& program, const protocol::Toolchain& toolchain,
             const cache::Roots& roots);

  RequestKey for_variant(std::string_view name, const std::vector<NamedValue>& macros) const;

  cache::Fingerprint fingerprint() const;
  // Equal for variants that differ only in their entry, and so can share a program.
  cache::Fingerprint program_fingerprint() const;

  std::string serialize() const;
  // "the source and the flags"
  std::string differences_from(std::string_view serialized) const;

 private:
  enum Part { compiler, target, source, flags, include_dirs, headers, defines, entry, part_count };
  std::array<cache::Fingerprint, part_count> parts_;
};

}  // namespace kjit::compile
