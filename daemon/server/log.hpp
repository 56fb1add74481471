#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

// The daemon's log. Only log.cpp includes spdlog, which is slow to compile.
namespace kjit::log {

enum class Level { info, warning };

// Until this is called, and if it fails, lines go to standard error.
void open(const std::string& path);

void write(Level level, std::string_view line);

// A warning that users should see. The most recent ones appear in the daemon's status.
void notice(const std::string& line);
std::vector<std::string> notices();

template <class... Values>
void info(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::info, fmt::format(format, std::forward<Values>(values)...));
}

template <class... Values>
void warn(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::warning, fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace kjit::log
