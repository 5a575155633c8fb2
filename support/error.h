#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace fanlog {

// A failure outside our own code. Its text says what happened, where, and what to do next.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// A wrong call or file: the program exits with 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

// Something is down or busy, and trying again later may be all that is needed.
class Unavailable : public Error {
 public:
  using Error::Error;
};

// Throws an Error of `what` and the text of errno.
[[noreturn]] void throw_errno(std::string_view what);

[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);

}  // namespace fanlog

// For our own bugs. It stays on in release builds: stopping is better than writing a wrong row.
#define FANLOG_ASSERT(condition) \
  ((condition) ? static_cast<void>(0) : ::fanlog::assertion_failed(#condition, __FILE__, __LINE__))
