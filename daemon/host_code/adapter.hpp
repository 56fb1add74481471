#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "daemon/compile/compiler.hpp"
#include "daemon/host_code/host_headers.hpp"
#include "daemon/host_code/stripper.hpp"

namespace kjit::compile {

// Compiles one request, in as many passes as it takes. The first pass reads the user's files
// unchanged, so a source that compiles is never altered. Each later pass answers the errors of the
// one before: it removes host code, leaves out a header, or brings one in.
class Adapter {
 public:
  Adapter(Compiler& compiler, const protocol::Toolchain& toolchain, std::string own_include_dir,
          const protocol::Build& request, FileTracker& files);

  CompileResult compile();

  // Every text, the toolchain's headers too, as the compiler last saw it.
  Sources compiled_texts() const;

 private:
  bool is_user_file(const std::string& path) const;
  std::string name_of(const std::string& file_in_log) const;
  std::optional<std::string> serve(const std::string& path, const std::string& text) const;
  CompileResult run_pass();
  void note_files();
  Sources own_texts() const;  // without what was removed from them
  bool tests_implicit_macro();
  bool add_header(const std::string& header);

  // These return whether the next pass will differ.
  bool adapt_options(const std::vector<Diagnostic>& errors);
  bool adapt_sources(std::vector<Diagnostic> errors);
  bool bring_in_headers(const std::vector<Diagnostic>& errors);
  bool update_texts();

  Stripper::Scope scope_for(const Diagnostic& error, const Place& place) const;
  bool is_in_needed_code(const Diagnostic& error) const;
  void remove_failing_code(const Diagnostic& error, bool may_remove_device_code);
  std::string notes(bool failed) const;

  Compiler& compiler_;
  const protocol::Toolchain& toolchain_;
  std::string own_include_dir_;
  protocol::Program program_;
  const std::vector<std::string>& entries_;
  FileTracker& files_;
  bool strips_;
  HostHeaders host_headers_;
  Stripper stripper_;
  Sources own_;     // the user's files, unchanged
  Sources edited_;  // those that this pass sees differently
  std::vector<std::string> extra_headers_;
  std::vector<std::string> dropped_notes_;
};

// Whether the path is outside the folders of the toolchain and its libraries.
bool is_user_file(const std::string& path, const protocol::Toolchain& toolchain);

}  // namespace kjit::compile
