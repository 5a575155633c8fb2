#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace fanlog {

// What went wrong, as far as that decides how a node recovers. Code asks for the kind and never searches a message.
enum class ErrorKind : uint8_t {
  // Anything that has no kind of its own.
  Failure,
  // A wrong call or file. The program exits with 2.
  Usage,
  // Something is down or busy, and trying again later may be all that is needed.
  Unavailable,
  // The origin may not go on until the operator acts.
  Halt,
  // What arrives at a sink is not the history that its target was filled from.
  OtherHistory,
  // The stream no longer has changes that a sink needs.
  Gap,
  // A node's own queue lacks a frame, or holds it damaged.
  FrameLost,
  // The target refuses one particular change.
  BadChange,
  // A table or a column is missing or in the way. On a target, a reload puts that right.
  Mismatch,
  // A database refuses for lack of a right or a resource, whatever the rows are.
  Denied,
};

// What the operator should do about an error, as whole sentences without the last full stop.
struct Remedy {
  template <typename... Args>
  explicit Remedy(fmt::format_string<Args...> format, Args&&... args)
      : text(fmt::format(format, std::forward<Args>(args)...)) {}

  std::string text;
};

// A failure outside our own code. `what` is its cause, which says what happened and where, followed by its remedy.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : Error(Remedy(""), format, std::forward<Args>(args)...) {}

  template <typename... Args>
  Error(const Remedy& remedy, fmt::format_string<Args...> format, Args&&... args)
      : Error(Formatted(), format, fmt::make_format_args(args...), remedy.text) {}

  virtual ErrorKind kind() const { return ErrorKind::Failure; }

  std::string_view cause() const;
  // Empty if the thrower knew of none.
  std::string_view remedy() const;

  // Puts "`place`: " before the cause. Catch, call this and rethrow, so that the kind and the remedy are kept.
  void add_context(std::string_view place);

 private:
  // Formatting is kept out of line, as it would otherwise be compiled anew for every throw.
  struct Formatted {};
  Error(Formatted, fmt::string_view format, fmt::format_args args, std::string_view remedy);

  size_t remedy_size_ = 0;
};

// An error of one kind, so that it can be caught by type too.
template <ErrorKind Kind>
class ErrorOf : public Error {
 public:
  using Error::Error;

  ErrorKind kind() const override { return Kind; }
};

using UsageError = ErrorOf<ErrorKind::Usage>;
using Mismatch = ErrorOf<ErrorKind::Mismatch>;
using Unavailable = ErrorOf<ErrorKind::Unavailable>;

// Throws an Error of `what` and the text of errno.
[[noreturn]] void throw_errno(std::string_view what);

[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);

}  // namespace fanlog

// For our own bugs. It stays on in release builds: stopping is better than writing a wrong row.
#define FANLOG_ASSERT(condition) \
  ((condition) ? static_cast<void>(0) : ::fanlog::assertion_failed(#condition, __FILE__, __LINE__))
