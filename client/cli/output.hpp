#pragma once

#include <cstdio>
#include <string>

namespace kjit::cli {

// Where a command's results go. With `--json -`, standard output gets the JSON and nothing else.
class Output {
 public:
  // Throws where the file could not be written, so that this is known before the work is done.
  explicit Output(std::string json_path);

  std::FILE* text_stream() const { return json_path_ == "-" ? stderr : stdout; }

  void text(const std::string& text) const;
  void json(const std::string& json) const;

 private:
  std::string json_path_;
};

void require_writable(const std::string& path);

}  // namespace kjit::cli
