#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>

#include "support/error.h"

namespace fanlog::test {

// Keeps a process of a test's own PostgreSQL server stopped while it lives.
class FrozenBackend {
 public:
  explicit FrozenBackend(const std::string& pid) : pid_(std::stoi(pid)) {
    FANLOG_ASSERT(pid_ > 1);
    if (::kill(pid_, SIGSTOP) != 0) throw_errno("cannot stop the backend " + pid);
  }
  ~FrozenBackend() { ::kill(pid_, SIGCONT); }
  FrozenBackend(const FrozenBackend&) = delete;
  FrozenBackend& operator=(const FrozenBackend&) = delete;

  // As status names it.
  std::string name() const { return fmt::format("(pid {})", pid_); }

 private:
  pid_t pid_;
};

}  // namespace fanlog::test
