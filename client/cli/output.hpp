#pragma once

#include <cstdio>
#include <string>

#include "client/report/terminal.hpp"
#include "kjit/sweep.hpp"

namespace kjit::cli {

// Where a command's results go. With `--json -`, standard output gets the JSON and nothing else.
class Output {
 public:
  // Throws if the file is not writable, so that the user finds out before the work is done.
  explicit Output(std::string json_path);

  std::FILE* text_stream() const { return json_path_ == "-" ? stderr : stdout; }

  void text(const std::string& text) const;
  void json(const std::string& json) const;

 private:
  std::string json_path_;
};

// Shows a sweep's progress on standard error.
class TerminalObserver : public sweep::Observer {
 public:
  void note(const std::string& line) override {
    bar_.erase();
    std::fputs((printable(line) + "\n").c_str(), stderr);
  }

  void progress(sweep::Stage stage, std::size_t finished, std::size_t total) override {
    bar_.show(to_string(stage), finished, total);
  }

  void erase_progress() { bar_.erase(); }

 private:
  report::ProgressBar bar_;
};

// Writes to standard output if the path is "-".
void write_output(const std::string& path, const std::string& text);

void require_writable(const std::string& path);

// How a sweep file in `folder` names `file`.
std::string path_from(const std::string& folder, const std::string& file);

}  // namespace kjit::cli
