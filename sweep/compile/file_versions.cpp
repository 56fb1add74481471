#include "sweep/compile/file_versions.hpp"

#include <filesystem>

#include "base/files.hpp"
#include "spec/data/tensor_file.hpp"
#include "spec/plan/keys.hpp"

namespace kjit::sweep {

void FileVersions::note(const std::string& path, const std::string& contents_digest) {
  if (digests_.try_emplace(path, contents_digest).first->second == contents_digest) return;
  throw Error(
      ErrorCode::file_changed,
      path + " changed during the sweep, so its results would mix two versions; run it again");
}

std::string FileVersions::read(const std::string& path, std::size_t max_bytes) {
  std::string contents = read_file(path, max_bytes);
  note(path, spec::digest(contents));
  return contents;
}

void FileVersions::confirm(const std::string& path) {
  const Stamp stamp = Stamp::of(path);
  if (const auto known = stamps_.find(path); known != stamps_.end() && known->second == stamp)
    return;
  const bool is_settled = stamp.is_settled();
  note(path, spec::file_digest(path));
  if (is_settled) stamps_[path] = stamp;
}

const std::string& FileVersions::digest_of(const std::string& path) {
  if (!digests_.contains(path)) confirm(path);
  return digests_.at(path);
}

std::string FileVersions::digest_of_tensor(const std::string& name) {
  const spec::TensorName tensor(name);
  return name.empty() ? "" : digest_of(tensor.file) + tensor.name;
}

FileDigests FileVersions::relative_to(const std::string& folder) const {
  FileDigests relative;
  for (const auto& [path, contents_digest] : digests_)
    relative[std::filesystem::path(path).lexically_normal().lexically_relative(
        std::filesystem::path(folder).lexically_normal())] = contents_digest;
  return relative;
}

}  // namespace kjit::sweep
