#include "support/log.h"

#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/log_settings.h"
#include "support/runtime/runtime.h"
#include "support/text/text.h"

namespace fanlog::log {
namespace {

constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
constexpr std::array<std::string_view, 4> kSyslogPriorities{"<7>", "<6>", "<4>", "<3>"};

struct Settings {
  std::string name = "fanlog";
  spdlog::level::level_enum level = spdlog::level::info;
  bool json = false;
  // The journal keeps the time itself, and takes the level from a prefix.
  bool journal = false;
};

Settings& settings() {
  static Settings instance;
  return instance;
}

spdlog::logger make_logger() {
  const Settings& chosen = settings();
  spdlog::logger made(chosen.name, std::make_shared<spdlog::sinks::stderr_sink_mt>());
  if (chosen.json) {
    made.set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","node":"%n","message":%v})",
                     spdlog::pattern_time_type::utc);
  } else {
    made.set_pattern(chosen.journal ? "%v" : "%Y-%m-%d %H:%M:%S.%e %n %l: %v");
  }
  made.set_level(chosen.level);
  return made;
}

spdlog::logger& logger() {
  static spdlog::logger instance = make_logger();
  return instance;
}

std::string variable(const char* name, std::string_view given = "") {
  if (!given.empty()) ::setenv(name, std::string(given).c_str(), 1);
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool writes_to_journal() {
  struct stat stream {};
  return ::fstat(STDERR_FILENO, &stream) == 0 &&
         variable("JOURNAL_STREAM") == fmt::format("{}:{}", stream.st_dev, stream.st_ino);
}

}  // namespace

void configure(std::string_view level, std::string_view format) {
  const std::string form = variable(kFormatVariable, format);
  if (!form.empty() && form != "text" && form != "json") {
    throw UsageError("\"{}\" is no log format. Set --log-format or {} to text or json.", form, kFormatVariable);
  }
  settings().json = form == "json";
  settings().journal = !settings().json && writes_to_journal();
  logger() = make_logger();

  const std::string word = variable(kLevelVariable, level);
  if (word.empty()) return;
  settings().level = spdlog::level::from_str(word);
  if (std::count(kLevels.begin(), kLevels.end(), settings().level) == 0) {
    throw UsageError("\"{}\" is no log level. Set --log-level or {} to debug, info, warning or error.", word,
                     kLevelVariable);
  }
  logger().set_level(settings().level);
}

bool is_structured() { return settings().json || settings().journal; }

void set_name(const std::string& name) {
  settings().name = name;
  logger() = make_logger();
}

void write(Level level, std::string_view line) {
  const auto index = static_cast<size_t>(level);
  if (!logger().should_log(kLevels.at(index))) return;
  std::string text;
  if (settings().json) {
    text = nlohmann::json(line).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  } else {
    if (settings().journal) text = kSyslogPriorities.at(index);
    text += printable(line);
  }
  logger().log(kLevels.at(index), text);
}

void die(std::string_view reason) { runtime().end_process(reason); }

}  // namespace fanlog::log
