#pragma once

#include <fmt/core.h>

#include <cstdlib>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

// One line an event, on standard error. Control characters in a line are escaped.
namespace fanlog::log {

enum class Level { Debug, Info, Warning, Error };

// Names the node in every later line. Call it before starting threads.
void set_name(const std::string& name);

void write(Level level, std::string_view line);

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::Debug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::Info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::Warning, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::Error, fmt::format(format, std::forward<Args>(args)...));
}

// Logs the reason, and calls Runtime::end_process.
void die(std::string_view reason);

// Runs `work`. If that throws, logs why and ends the process with status 1, as a crash would: for failures after
// which a node cannot trust what it holds in memory.
template <typename Work>
void or_die(const Work& work) noexcept {
  try {
    work();
  } catch (const std::exception& failure) {
    die(failure.what());
  }
}

}  // namespace fanlog::log
