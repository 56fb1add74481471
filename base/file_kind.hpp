#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace kjit {

// What kjit writes at a path that its user names, or reads from one.
enum class FileKind : std::uint8_t {
  json,
  t4,
  html,
  markdown,
  csv,
  smoke_report,
  header,
  sweep_file,
  bundle,
  binary,
  cache_archive,
};

inline constexpr std::size_t max_bundle_bytes = std::size_t{1} << 30;

// Throws, without reading it all, if the file holds something else or is too large.
std::string read_bundle_file(const std::string& path);

// Throws if `path` is a file that holds something else, such as a source that was named by mistake.
void require_replaceable(const std::string& path, FileKind kind);

// Checks that, and then writes as `write_in_pieces` does.
void save_file(const std::string& path, FileKind kind, std::string_view contents);

}  // namespace kjit
