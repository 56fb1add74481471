#include "tools/cli/output.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/reject.hpp"
#include "protocol/endpoint.hpp"

namespace kjit::cli {
namespace {

void print(std::FILE* stream, std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stream) != text.size() || std::fflush(stream) != 0) {
    throw_errno("cannot write the output", ErrorCode::storage);
  }
}

// Says where.
std::string keep_elsewhere(const Pieces& json) try {
  protocol::make_private_directory(protocol::user_temporary_dir());
  const std::string path =
      fmt::format("{}/results-{}.json", protocol::user_temporary_dir(), ::getpid());
  write_in_pieces(path, json);
  return "The results are kept in " + path;
} catch (const Error&) {
  return "kjit history may have the results";
}

}  // namespace

void require_writable(const std::string& path) {
  if (path.empty() || path == "-") return;
  const std::string folder = parent_path(path) + "/";  // the slash makes a file fail the test
  errno = EISDIR;
  if (is_directory(path) ||
      (::access(path.c_str(), W_OK) != 0 && ::access(folder.c_str(), W_OK) != 0)) {
    throw_errno("cannot write " + path, ErrorCode::invalid_argument);
  }
}

void write_output(const std::string& path, const std::string& text) {
  write_output(path, [&](const WritePiece& write) { write(text); });
}

void write_output(const std::string& path, const Pieces& text) {
  require_writable(path);
  if (path != "-") return write_in_pieces(path, text);
  text([](std::string_view piece) { print(stdout, piece); });
}

void require_replaces_only_json(const std::string& json_path) {
  if (json_path == "-" || json_path.ends_with(".json") || !is_file(json_path)) return;
  if (char first = 0; std::ifstream(json_path) >> first && first != '{')
    reject(
        "the output would replace {}, which is not JSON and may be an input; name another path, or "
        "delete it",
        json_path);
}

Output::Output(std::string json_path, const std::vector<std::string>& inputs)
    : json_path_(std::move(json_path)) {
  require_writable(json_path_);
  require_apart(json_path_, inputs);
}

void Output::text(const std::string& text) const { print(text_stream(), text); }

void Output::json(const std::string& json) const {
  if (json_path_.empty()) return;
  write_output(json_path_, json.ends_with('\n') ? json : json + "\n");
}

void Output::results(const std::string& table, const Pieces& results_json,
                     const std::vector<std::string>& inputs) const {
  // Standard output may be a closed pipe, and that must not cost the file either.
  std::signal(SIGPIPE, SIG_IGN);
  std::fputs(table.c_str(), text_stream());
  std::fflush(text_stream());
  try {
    require_apart(json_path_, inputs);
    if (!json_path_.empty()) write_output(json_path_, results_json);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}\n{}", error.what(), keep_elsewhere(results_json)));
  }
  if (std::ferror(text_stream()) != 0) throw Error(ErrorCode::storage, "cannot write the output");
}

std::string path_from(const std::string& folder, const std::string& file) {
  namespace fs = std::filesystem;
  return (fs::canonical(fs::absolute(file).parent_path()) / fs::path(file).filename())
      .lexically_relative(fs::weakly_canonical(fs::absolute(folder)));
}

}  // namespace kjit::cli
