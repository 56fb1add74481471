#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/stamp.hpp"
#include "kjit/sweep/results.hpp"

namespace kjit::sweep {

// Holds a sweep to one version of each file. A ranking that mixed two would mean nothing, so these
// throw `file_changed` when they meet a second version.
class FileVersions {
 public:
  // Records a version that was seen elsewhere, as the compiler sees a header.
  void note(const std::string& path, const std::string& contents_digest);

  std::string read(const std::string& path, std::size_t max_bytes = SIZE_MAX);

  // For a file that the caller reads in parts. A large one is read again only if it seems changed.
  void confirm(const std::string& path);

  // Reads the file only if no version of it has been seen yet.
  const std::string& digest_of(const std::string& path);

  // The same for a tensor in a file, with its name there. Empty for an empty name.
  std::string digest_of_tensor(const std::string& name);

  const FileDigests& all() const { return digests_; }
  FileDigests relative_to(const std::string& folder) const;

 private:
  std::map<std::string, std::string> digests_;  // by absolute path
  std::map<std::string, Stamp> stamps_;
};

}  // namespace kjit::sweep
