#pragma once

#include <chrono>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "base/display.hpp"

namespace kjit::report {

// Keeps text from being read as markup.
std::string escape_markdown(std::string_view text);

// Colour is used only on a terminal, and not if NO_COLOR is set.
class Style {
 public:
  explicit Style(std::FILE* stream = nullptr);

  std::string bold(const std::string& text) const { return paint("1", text); }
  std::string good(const std::string& text) const { return paint("1;32", text); }
  std::string caution(const std::string& text) const { return paint("33", text); }
  std::string bad(const std::string& text) const { return paint("31", text); }

 private:
  std::string paint(const char* code, const std::string& text) const;

  bool coloured_;
};

class Table {
 public:
  // A heading that starts with '>' has its column aligned to the right.
  explicit Table(std::vector<std::string> headings);

  void add(std::vector<std::string> cells);

  // The headings, then each row. A column with nothing in it is left out.
  std::vector<std::string> lines() const;
  std::string text() const;
  std::string markdown() const;

 private:
  std::vector<bool> to_the_right_;
  std::vector<std::vector<std::string>> rows_;
};

// A line on standard error that is redrawn in place. Nothing is shown unless that is a terminal.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { erase(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(std::string_view stage, std::size_t finished, std::size_t total);
  void erase();

 private:
  bool enabled_;
  std::string stage_;  // empty while nothing is drawn
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace kjit::report
