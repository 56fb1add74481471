#include "client/cli/output.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/fd.hpp"
#include "base/files.hpp"

namespace kjit::cli {
namespace {

void print(std::FILE* stream, const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stream) != text.size() || std::fflush(stream) != 0) {
    throw_errno("cannot write the output", ErrorCode::storage);
  }
}

}  // namespace

void require_writable(const std::string& path) {
  if (path.empty() || path == "-") return;
  errno = EISDIR;
  if (is_directory(path) ||
      (::access(path.c_str(), W_OK) != 0 && ::access(parent_path(path).c_str(), W_OK) != 0)) {
    throw_errno("cannot write " + path, ErrorCode::invalid_argument);
  }
}

void write_output(const std::string& path, const std::string& text) {
  require_writable(path);
  if (path == "-") return print(stdout, text);
  write_file(path, text);
}

Output::Output(std::string json_path) : json_path_(std::move(json_path)) {
  require_writable(json_path_);
}

void Output::text(const std::string& text) const { print(text_stream(), text); }

void Output::json(const std::string& json) const {
  if (json_path_.empty()) return;
  write_output(json_path_, json.ends_with('\n') ? json : json + "\n");
}

std::string path_from(const std::string& folder, const std::string& file) {
  namespace fs = std::filesystem;
  return (fs::canonical(fs::absolute(file).parent_path()) / fs::path(file).filename())
      .lexically_relative(fs::weakly_canonical(fs::absolute(folder)));
}

}  // namespace kjit::cli
