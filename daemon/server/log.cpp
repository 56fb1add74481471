#include "daemon/server/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <mutex>

namespace kjit::log {
namespace {

constexpr std::size_t max_file_bytes = 4 << 20;
constexpr std::size_t max_notices = 8;

std::mutex notices_mutex;
std::vector<std::string> latest_notices;

spdlog::logger& logger() {
  static spdlog::logger instance("kjitd", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return instance;
}

}  // namespace

void open(const std::string& path) {
  try {
    logger().sinks() = {
        std::make_shared<spdlog::sinks::rotating_file_sink_mt>(path, max_file_bytes, 1)};
    logger().flush_on(spdlog::level::info);
  } catch (const spdlog::spdlog_ex& error) {
    write(Level::warning, error.what());
  }
}

void write(Level level, std::string_view line) {
  logger().log(level == Level::info ? spdlog::level::info : spdlog::level::warn, line);
}

void notice(const std::string& line) {
  write(Level::warning, line);
  const std::lock_guard lock(notices_mutex);
  if (latest_notices.size() == max_notices) latest_notices.erase(latest_notices.begin());
  latest_notices.push_back(line);
}

std::vector<std::string> notices() {
  const std::lock_guard lock(notices_mutex);
  return latest_notices;
}

}  // namespace kjit::log
