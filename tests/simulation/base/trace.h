#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <string_view>

#include "support/clock.h"

namespace fanlog::test {

// What happens in one run. While it lives, the nodes' log lines go here too.
class Trace {
 public:
  explicit Trace(const Clock& clock);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  // Names the node in the lines that follow.
  void turn_to(const std::string& node) { node_ = node; }
  const std::string& node() const { return node_; }
  void note(std::string_view line);
  // For what is too frequent for a line.
  void mix(std::string_view bytes);

  // The first broken promise ends the run.
  template <typename... Args>
  void expect(bool holds, fmt::format_string<Args...> format, Args&&... args) {
    if (holds || !violation_.empty()) return;
    violation_ = node_ + ": " + fmt::format(format, std::forward<Args>(args)...);
    note("VIOLATION " + violation_);
  }

  const std::string& violation() const { return violation_; }
  const std::string& text() const { return text_; }
  // Of all lines and mixed bytes.
  uint64_t digest() const { return digest_; }

  // Also gets each log line.
  std::function<void(std::string_view)> on_log = [](std::string_view) {};

 private:
  const Clock& clock_;
  const Instant start_;
  std::string node_;
  std::string text_;
  std::string violation_;
  uint64_t digest_ = 0;
};

}  // namespace fanlog::test
