#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/compile/compiler.hpp"
#include "daemon/host_code/host_headers.hpp"
#include "daemon/host_code/remedy.hpp"
#include "daemon/host_code/stripper.hpp"

namespace kjit::host_code {

// A request's program, with the remedies that have been applied to it so far.
class AdaptedProgram {
 public:
  // The name of the main text. Files are named by their absolute paths.
  static constexpr const char* source_name = "source";

  AdaptedProgram(compile::Compiler& compiler, const protocol::Toolchain& toolchain,
                 std::string own_include_dir, const protocol::Build& request,
                 compile::FileTracker& files);

  // Runs the compiler once.
  compile::CompileResult compile();

  // Makes the files that the compiler has read known to `stripper()`.
  void outline_files();

  void apply(const Remedy& remedy);

  // Whether the compiler would be given something other than last time.
  bool has_changed() const { return has_new_settings_ || stripper_.edited() != edited_; }

  bool strips() const { return !compiler_.takes_host_code(); }
  Backend backend() const { return program_.target.backend; }
  bool is_launcher() const { return program_.options.launcher; }
  const std::string& own_include_dir() const { return own_include_dir_; }
  bool has_header(const std::string& name) const;
  bool is_user_file(const std::string& path) const;
  std::string name_of(const std::string& file_in_log) const;
  const HostHeaders& headers() const { return headers_; }
  const Stripper& stripper() const { return stripper_; }
  const std::vector<std::string>& removal_notes() const { return removal_notes_; }

  // The user's files, unchanged; and the files that the compiler last saw with something removed.
  const Sources& own() const { return own_; }
  const Sources& edited() const { return edited_; }

  // Every text, the toolchain's headers too, as the compiler last saw it.
  Sources compiled_texts() const;

 private:
  std::optional<std::string> serve(const std::string& path, const std::string& text) const;
  void note_user_files();

  void carry_out(const RemoveHostCode& remedy) { stripper_.remove_host_code(remedy.file); }
  void carry_out(const RemoveHostLibrary& remedy) { stripper_.remove_host_library(remedy.file); }
  void carry_out(const RemoveDeclaration& remedy);
  void carry_out(const RestoreDeclarations& remedy) { stripper_.restore(remedy.name); }
  void carry_out(const LeaveOutHeader& remedy);
  void carry_out(const AddHeader& remedy);
  void carry_out(AddTorchTypes remedy);
  void carry_out(UseCxx20 remedy);
  void carry_out(DisableHalfOperators remedy);

  compile::Compiler& compiler_;
  const protocol::Toolchain& toolchain_;
  std::string own_include_dir_;
  protocol::Program program_;
  const std::vector<std::string>& entries_;
  compile::FileTracker& files_;
  HostHeaders headers_;
  Stripper stripper_;
  Sources own_;
  Sources edited_;
  std::vector<std::string> extra_headers_;
  std::vector<std::string> removal_notes_;
  bool has_new_settings_ = false;  // headers or options, since the last compile
};

}  // namespace kjit::host_code
