#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "support/runtime/file_system.h"

namespace fanlog::jsonl {

// A file of checksummed entries. A crash leaves the entries up to the last `sync`, and perhaps some that follow.
class Journal {
 public:
  // The letters are stored, so they must not change.
  enum class Kind : char { Lines = 'L', Commit = 'C' };

  struct Entry {
    Kind kind = Kind::Lines;
    std::string body;
  };

  // The file need not exist; it does after the first `restart`.
  Journal(FileSystem& disk, FileSystem::Path path);

  bool exists() const { return file_ != nullptr; }
  uint64_t size() const { return size_; }

  // Returns the entry at `offset`, and moves that past it. There is none at the end, or where a write was torn.
  std::optional<Entry> read(uint64_t& offset) const;
  void append(Kind kind, std::string_view body);
  void sync() { file_->sync(); }
  // Replaces all entries with one commit, at once and for good.
  void restart(std::string_view commit);

 private:
  FileSystem& disk_;
  FileSystem::Path path_;
  std::unique_ptr<File> file_;
  uint64_t size_ = 0;
};

}  // namespace fanlog::jsonl
