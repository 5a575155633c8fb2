#pragma once

#include <fmt/core.h>

#include <map>
#include <string>
#include <string_view>

#include "support/runtime/clock.h"

namespace fanlog::test {

// What happens in one run.
class Trace {
 public:
  explicit Trace(const Clock& clock) : clock_(clock), start_(clock.now()) {}

  // Names the node in the lines that follow.
  void turn_to(const std::string& node) { node_ = node; }
  const std::string& node() const { return node_; }
  void note(std::string_view line);
  // Adds to the digest what is too frequent for a line.
  void mix(std::string_view bytes);

  // Counts a fault or an event, so that the tests can tell that the runs reach it.
  void count(const std::string& what) { ++counts_[what]; }

  // The first broken promise ends the run.
  template <typename... Args>
  void expect(bool holds, fmt::format_string<Args...> format, Args&&... args) {
    if (holds || !violation_.empty()) return;
    violation_ = node_ + ": " + fmt::format(format, std::forward<Args>(args)...);
    note("VIOLATION " + violation_);
  }

  const std::string& violation() const { return violation_; }
  const std::string& text() const { return text_; }
  const std::map<std::string, uint64_t>& counts() const { return counts_; }
  // It covers all lines and mixed bytes.
  uint64_t digest() const { return digest_; }

 private:
  const Clock& clock_;
  const Instant start_;
  std::string node_;
  std::string text_;
  std::string violation_;
  std::map<std::string, uint64_t> counts_;
  uint64_t digest_ = 0;
};

}  // namespace fanlog::test
