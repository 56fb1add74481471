#include "tools/report/terminal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/process.hpp"
#include "base/text.hpp"

namespace kjit::report {
namespace {

bool is_terminal(std::FILE* stream) {
  return stream != nullptr && ::isatty(::fileno(stream)) != 0 &&
         environment_variable("TERM") != "dumb";
}

// In characters, not bytes.
std::size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

std::string escape_markdown(std::string_view text) {
  std::string escaped;
  const std::string safe = printable(text);
  for (std::size_t i = 0; i < safe.size(); ++i) {
    const char c = safe[i];
    const bool within_word = i > 0 && i + 1 < safe.size() &&
                             std::isalnum(safe[i - 1] & 0xff) != 0 &&
                             std::isalnum(safe[i + 1] & 0xff) != 0;
    if ((c == '_' && !within_word) || contains("\\|<>*`[]&#~$", {&c, 1})) escaped += '\\';
    escaped += c == '\n' ? ' ' : c;
  }
  return escaped;
}

Style::Style(std::FILE* stream)
    : coloured_(is_terminal(stream) && environment_variable("NO_COLOR").empty()) {}

std::string Style::paint(const char* code, const std::string& text) const {
  return coloured_ ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : text;
}

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    to_the_right_.push_back(heading.starts_with('>'));
    if (to_the_right_.back()) heading.erase(0, 1);
  }
  add(std::move(headings));
}

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = replace_all(printable(cell), "\n", " ");
  cells.resize(to_the_right_.size());
  rows_.push_back(std::move(cells));
}

std::vector<std::string> Table::lines() const {
  std::vector<std::string> lines(rows_.size());
  for (std::size_t column = 0; column < to_the_right_.size(); ++column) {
    std::size_t width = 0;
    for (std::size_t row = 1; row < rows_.size(); ++row)
      width = std::max(width, width_of(rows_[row][column]));
    if (width == 0) continue;
    width = std::max(width, width_of(rows_[0][column]));
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      const std::string& cell = rows_[row][column];
      const std::string padding(width - width_of(cell), ' ');
      lines[row] += fmt::format("  {}", to_the_right_[column] ? padding + cell : cell + padding);
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

std::string Table::text() const { return rows_.size() > 1 ? join(lines(), "\n") + "\n" : ""; }

std::string Table::markdown() const {
  std::vector<std::string> lines(rows_.size() + 1, "|");
  for (std::size_t column = 0; column < to_the_right_.size(); ++column) {
    if (std::all_of(rows_.begin() + 1, rows_.end(),
                    [&](const auto& row) { return row[column].empty(); }))
      continue;
    lines[1] += to_the_right_[column] ? "--:|" : "---|";
    for (std::size_t row = 0; row < rows_.size(); ++row)
      lines[row == 0 ? 0 : row + 1] += fmt::format(" {} |", escape_markdown(rows_[row][column]));
  }
  return rows_.size() > 1 ? join(lines, "\n") + "\n" : "";
}

ProgressBar::ProgressBar() : enabled_(is_terminal(stderr)) {}

void ProgressBar::show(std::string_view stage, std::size_t finished, std::size_t total) {
  constexpr std::size_t cells = 30;
  const auto now = std::chrono::steady_clock::now();
  if (!enabled_ || total == 0 || (stage == stage_ && now - drawn_ < std::chrono::milliseconds(50)))
    return;
  stage_ = stage;
  drawn_ = now;
  const std::size_t full = cells * finished / total;
  std::string line = fmt::format("[{}{}] {}/{}  {:.0f} s  {}", std::string(full, '#'),
                                 std::string(cells - full, '.'), finished, total,
                                 std::chrono::duration<double>(now - started_).count(), stage);
  if (winsize size{}; ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    line = line.substr(0, size.ws_col - 1U);
  std::fputs(fmt::format("\r{}\x1b[K", line).c_str(), stderr);
}

void ProgressBar::erase() {
  if (!std::exchange(stage_, {}).empty()) std::fputs("\r\x1b[K", stderr);
}

}  // namespace kjit::report
