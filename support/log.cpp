#include "support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <cstdlib>

#include "support/text.h"

namespace fanlog::log {
namespace {

spdlog::logger make_logger(const std::string& name) {
  spdlog::logger made(name, std::make_shared<spdlog::sinks::stderr_sink_mt>());
  made.set_pattern("%Y-%m-%d %H:%M:%S.%e %n %l: %v");
  made.set_level(std::getenv("FANLOG_DEBUG") != nullptr ? spdlog::level::debug : spdlog::level::info);
  return made;
}

spdlog::logger& logger() {
  static spdlog::logger instance = make_logger("fanlog");
  return instance;
}

}  // namespace

void set_name(const std::string& name) { logger() = make_logger(name); }

void write(Level level, std::string_view line) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  logger().log(kLevels.at(static_cast<size_t>(level)), printable(line));
}

}  // namespace fanlog::log
