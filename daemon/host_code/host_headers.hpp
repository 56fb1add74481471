#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/compile/file_tracker.hpp"
#include "daemon/compile/sources.hpp"

namespace kjit::host_code {

using compile::FileTracker;
using compile::Sources;

// Leaves the headers of host libraries out of one build, for a compiler that takes only device
// code. A header is left out if
//  - it is on no include path, but is installed on the system or belongs to a well-known library;
//  - it is PyTorch's or pybind11's, unless device code needs PyTorch's types and it has some; or
//  - it is the toolkit's, and does not compile.
// Any other header that cannot be found is the user's own, and stays an error.
class HostHeaders {
 public:
  using IsToolkitFile = std::function<bool(const std::string& path)>;

  // `torch_dir` is where PyTorch is installed, and `include_dirs` are the user's.
  HostHeaders(FileTracker& files, std::string torch_dir,
              const std::vector<std::string>& include_dirs, IsToolkitFile is_toolkit_file);

  // The text for a header that is on no include path, if it may be left out.
  std::optional<std::string> supply(const std::string& name);

  // The text that replaces this file, if it is left out.
  std::optional<std::string> replacement(const std::string& path, const std::string& text) const;

  bool is_torch_file(const std::string& path) const { return torch_name(path).has_value(); }
  bool has_read_torch_file() const;

  // Call with the user's files before the functions below.
  void note_includes(const Sources& own);

  // These return whether the next pass will differ.
  bool bring_in_torch_types();
  bool leave_out(const std::string& path) { return failing_.insert(path).second; }

  // The header to leave out for an error in one of the toolkit's files, unless it already is.
  std::optional<std::string> toolkit_header_leading_to(const std::string& failing_file) const;

  // As the user's files name them.
  std::vector<std::string> left_out() const;

  // Says that PyTorch's types were imitated, if they were.
  std::string torch_note() const;

  // An error if `own` tests a macro that a left-out header would have defined. The program would
  // then differ from nvcc's.
  std::optional<std::string> find_lost_macro(const Sources& own) const;

 private:
  std::optional<std::string> torch_name(const std::string& path) const;
  std::optional<std::string> installed_path(const std::string& name) const;
  std::optional<std::string> name_included(const std::string& path) const;

  FileTracker& files_;
  IsToolkitFile is_toolkit_file_;
  std::vector<std::string> torch_dirs_;  // the installed one first
  std::set<std::string> included_;       // the names in the user's #include lines
  std::set<std::string> scanned_;        // the files whose names are in `included_`
  std::set<std::string> failing_;        // the paths of toolkit headers
  bool with_torch_types_ = false;
};

}  // namespace kjit::host_code
