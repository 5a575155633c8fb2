#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string_view>
#include <utility>

#include "support/text/text.h"

// The commands' lines for people. Control characters in a line are escaped.
namespace fanlog {

inline void put_line(std::FILE* stream, std::string_view line) {
  fmt::print(stream, "{}\n", printable(line));
  static_cast<void>(std::fflush(stream));
}

// Prints a result on standard output.
template <typename... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  put_line(stdout, fmt::format(format, std::forward<Args>(args)...));
}

// Prints progress, a warning or an error on standard error.
template <typename... Args>
void remark(fmt::format_string<Args...> format, Args&&... args) {
  put_line(stderr, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace fanlog
