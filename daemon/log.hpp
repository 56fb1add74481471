#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

// The daemon's log. Only log.cpp includes spdlog, which is slow to compile.
namespace kjit::log {

enum class Level { info, warning };

// Until this is called, and if it fails, lines go to standard error.
void open(const std::string& path);

void write(Level level, std::string_view line);

template <class... Values>
void info(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::info, fmt::format(format, std::forward<Values>(values)...));
}

template <class... Values>
void warn(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::warning, fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace kjit::log
