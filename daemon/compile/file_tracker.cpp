#include "daemon/compile/file_tracker.hpp"

#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/files.hpp"

namespace kjit::compile {
namespace {

thread_local FileTracker* intercepting = nullptr;

}  // namespace

void FileTracker::begin_pass(Editor editor) {
  editor_ = std::move(editor);
  copies_.clear();
  tracking_ = started_ = past_preamble_ = false;
  for (auto& [path, file] : files_) file.in_preamble = false;
}

FileTracker::File& FileTracker::load(const std::string& path) {
  const auto [place, added] = files_.try_emplace(path);
  File& file = place->second;
  if (!added) return file;
  file.stamp = cache::Stamp::of(path);
  file.found.kind = file.stamp.kind;
  if (file.found.kind != cache::PathKind::file) return file;
  try {
    file.text = read_file(path);
    file.found.contents = cache::Fingerprint::of(file.text);
  } catch (const Error&) {
    file.found.kind = cache::PathKind::unreadable;
  }
  return file;
}

const FileTracker::File& FileTracker::peek(const std::string& path) { return load(path); }

const FileTracker::File& FileTracker::use(const std::string& path) {
  File& file = load(path);
  file.used = true;
  if (!past_preamble_) file.in_preamble = true;
  return file;
}

cache::Observation FileTracker::as_served(const std::string& path) {
  const File& file = peek(path);
  if (file.found.kind != cache::PathKind::file) return file.found;
  const std::optional<std::string> edited = editor_(path, file);
  return edited ? cache::Observation{file.found.kind, cache::Fingerprint::of(*edited)} : file.found;
}

std::string FileTracker::redirect(const std::string& path, FileAccess access) {
  if (!path.starts_with('/')) {
    if (path.ends_with("/kjit/prelude.h")) start();
    if (path.ends_with("/kjit/opened.h")) past_preamble_ = true;
    if (path.ends_with("/kjit/end.h")) tracking_ = false;
    return path;
  }
  if (!tracking_ || (path + "/").starts_with(scratch_) || path.starts_with("/proc/") ||
      path.starts_with("/sys/") ||
      (access == FileAccess::stat && (path == source_ || path == parent_path(source_)))) {
    return path;
  }
  const File& file = use(path);
  if (file.found.kind == cache::PathKind::missing) return "";
  if (file.found.kind != cache::PathKind::file) return path;
  // Let stat see the real file. A precompiled header needs an inode that stays the same from one
  // build to the next.
  if (access == FileAccess::stat && is_file(path)) return path;

  Fd& copy = copies_[{file.stamp.device, file.stamp.inode}];
  if (!copy) {
    const std::optional<std::string> edited = editor_(path, file);
    copy = memory_file(edited ? *edited : file.text);
    const timespec modified{file.stamp.modified_ns / 1'000'000'000, 0};
    ::futimens(copy.get(), std::array{modified, modified}.data());  // GCC's #pragma once reads it
  }
  return copy.proc_path();
}

Interception::Interception(FileTracker& tracker) { intercepting = &tracker; }

Interception::~Interception() { intercepting = nullptr; }

const char* redirect(const char* path, FileAccess access) noexcept {
  if (intercepting == nullptr || path == nullptr) return path;
  thread_local std::string answer;
  FileTracker* tracker = std::exchange(intercepting, nullptr);  // the tracker opens files too
  try {
    answer = tracker->redirect(path, access);
  } catch (const std::exception& error) {
    // Abort, because the compiler would report a missing header, and that error would be cached.
    std::fprintf(stderr, "cannot serve %s: %s\n", path, error.what());
    std::abort();
  }
  intercepting = tracker;
  return answer.c_str();
}

}  // namespace kjit::compile
