#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "support/runtime/file_system.h"

namespace fanlog {

// Notes, in a file outside the store, how many syncs the store has had. LevelDB opens an older copy of its folder, or a
// log that has lost its end, as if nothing were missing, and only this count then shows that the store is behind the
// queue. It is written after each sync and is never synced itself, so it may be too low but not too high.
class SyncCount {
 public:
  explicit SyncCount(std::filesystem::path path) : path_(std::move(path)) {}

  // 0 if there is no count.
  uint64_t read() const;
  void write(uint64_t syncs);

 private:
  const std::filesystem::path path_;
  std::unique_ptr<File> file_;
};

}  // namespace fanlog
