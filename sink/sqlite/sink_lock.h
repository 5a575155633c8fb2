#pragma once

#include <string>

namespace fanlog::sqlite {

// Keeps a second instance of a sink off a database, by a file beside it. The lock ends with the process.
class SinkLock {
 public:
  // Throws Unavailable if the lock is taken.
  SinkLock(const std::string& database_path, const std::string& sink);
  ~SinkLock();
  SinkLock(const SinkLock&) = delete;
  SinkLock& operator=(const SinkLock&) = delete;

 private:
  std::string path_;
  int descriptor_ = -1;
};

}  // namespace fanlog::sqlite
