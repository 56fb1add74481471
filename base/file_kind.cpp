#include "base/file_kind.hpp"

#include <elf.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/reject.hpp"
#include "base/stamp.hpp"
#include "base/text.hpp"
#include "base/write_in_pieces.hpp"

namespace kjit {
namespace {

std::string both_ends_of(const std::string& path, std::int64_t size) {
  const std::streamsize first = std::min<std::int64_t>(size, 1 << 16);
  const std::streamsize last = std::min(size - first, first);
  std::string ends(first + last, '\0');
  if (!std::ifstream(path).read(ends.data(), first).seekg(size - last).read(&ends[first], last))
    throw_errno("cannot read " + path, ErrorCode::invalid_argument);
  return ends;
}

// Each of kjit's outputs is known by how it opens, and by one more of its members.
bool is_kjits_json(std::string text) {
  const std::initializer_list<std::pair<std::string_view, std::string_view>> outputs{
      {R"({"format":1,)", R"("problems":)"},    {R"({"format":1,)", R"("regression":)"},
      {R"({"format":1,)", R"("fingerprint":)"}, {R"({"status":)", R"("lowered_name":)"},
      {R"({"devices":)", R"("unavailable":)"},  {R"({"running":true,)", R"("compile_slots":)"},
      {R"({"path":)", R"("limit_bytes":)"},     {R"([{"fingerprint":)", R"("binary_bytes":)"},
      {R"({"examined":)", R"("removed":)"},     {R"({"examined":)", R"("damaged":)"},
      {R"({"runs":)", R"("recorded":)"},        {R"({"kernel":)", R"("bank_conflicts":)"}};
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  return text == "[]" || text == R"({"runs":[]})" || text == R"({"running":false})" ||
         std::ranges::any_of(outputs, [&](const auto& output) {
           return text.starts_with(output.first) && contains(text, output.second);
         });
}

// The user's own programs and libraries are ELF files too. A kernel for `host` is known by a
// symbol.
bool is_kernel_binary(std::string_view text) {
  using namespace std::string_view_literals;
  if (!text.starts_with(ELFMAG)) return text.starts_with("__CLANG_OFFLOAD_BUNDLE__");
  Elf64_Ehdr header{};
  text.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header.e_machine == EM_CUDA || header.e_machine == EM_AMDGPU ||
         contains(text, "\0kjit_run_thread\0"sv);
}

bool is_sweep_file(const std::string& path, std::string_view text) {
  return text.starts_with("# A sweep for ") ||
         (real_path(path).ends_with(".toml") && contains(text, "[[kernel]]"));
}

struct Recognition {
  const char* kind_name;
  bool is_of_kind;
};

Recognition recognize(FileKind kind, const std::string& path, std::string_view text) {
  constexpr std::size_t sqlite_application_id_offset = 68;
  switch (kind) {
    case FileKind::json:
      return {"JSON of kjit's", is_kjits_json(std::string(text))};
    case FileKind::t4:
      return {"a T4 file", trim(text).starts_with('{') && contains(text, R"("schema_version")") &&
                               contains(text, R"("invalidity")")};
    case FileKind::html:
      return {"an HTML report of kjit's",
              text.starts_with("<!DOCTYPE html>") && contains(text, "<title>kjit report</title>")};
    case FileKind::markdown:
      return {"a Markdown report of kjit's",
              text.starts_with("# ") && contains(text, "\n## Run\n\n- ")};
    case FileKind::csv:
      return {"a CSV report of kjit's",
              text.starts_with("problem,") && contains(text, ",tied_with_best,")};
    case FileKind::smoke_report:
      return {"a report of kjit smoke", text.starts_with("# kjit smoke\n")};
    case FileKind::header:
      return {"an exported header",
              text.starts_with("// Written by `kjit export` from the sweep ")};
    case FileKind::sweep_file:
      return {"a sweep file", is_sweep_file(path, text)};
    case FileKind::bundle:
      return {"a kjit bundle", text.starts_with("KJITBNDL")};
    case FileKind::binary:
      return {"a compiled kernel", is_kernel_binary(text)};
    case FileKind::cache_archive:
      break;
  }
  return {"an exported cache",
          text.starts_with("SQLite format 3") &&
              text.find("kjb\1", sqlite_application_id_offset) == sqlite_application_id_offset};
}

// Null if it is of that kind, is empty, or is not a regular file.
const char* kind_that_it_is_not(const std::string& path, FileKind kind) {
  const Stamp file = Stamp::of(path);
  if (file.kind != PathKind::file || file.size == 0) return nullptr;
  const auto [kind_name, is_of_kind] = recognize(kind, path, both_ends_of(path, file.size));
  return is_of_kind ? nullptr : kind_name;
}

}  // namespace

std::string read_bundle_file(const std::string& path) {
  if (const char* kind_name = kind_that_it_is_not(path, FileKind::bundle))
    reject("{} is not {}", path, kind_name);
  return read_file(path, max_bundle_bytes);
}

void require_replaceable(const std::string& path, FileKind kind) {
  if (const char* kind_name = kind_that_it_is_not(path, kind))
    reject("the output would replace {}, which is not {}; name another path, or delete it", path,
           kind_name);
}

void save_file(const std::string& path, FileKind kind, std::string_view contents) {
  require_replaceable(path, kind);
  write_in_pieces(path, [&](const WritePiece& write) { write(contents); });
}

}  // namespace kjit
