#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "support/runtime/file_system.h"

namespace fanlog {

// The bytes of one sink's run that a node still holds, from `first` to `next`.
//
// They lie in segment files named SINK.RUN.OFFSET, each of which begins with the value of `first` as last written. The
// newest bytes stay in memory until `write`, so that a proposal that is decided at once never touches the disk. Nothing
// is synced, since the sink keeps every proposal and the origin verifies every byte.
class ProposalRun {
 public:
  // `disk` must outlive it.
  ProposalRun(FileSystem& disk, FileSystem::Path folder, std::string sink);

  // Finds the newest run of each sink in the folder, and deletes all else that is there.
  static std::map<std::string, ProposalRun> recover(FileSystem& disk, const FileSystem::Path& folder);

  uint64_t id() const { return id_; }
  uint64_t first() const { return first_; }
  uint64_t next() const { return written_ + unwritten_.size(); }
  uint64_t size() const { return next() - first_; }
  size_t unwritten_bytes() const { return unwritten_.size(); }

  // Drops everything, and goes on as run `id` from `offset`.
  void reset(uint64_t id, uint64_t offset);
  void append(std::string_view bytes) { unwritten_.append(bytes); }
  // Drops the bytes before `offset`, which may lie beyond `next`.
  void release(uint64_t offset);
  // Throws an Error if the disk refuses. The bytes then stay in memory.
  void write();
  // The range must lie between `first` and `next`. Throws an Error if a file is lost.
  std::string read(uint64_t offset, size_t count) const;

 private:
  FileSystem::Path path_of(uint64_t segment) const;
  std::unique_ptr<File> open(uint64_t segment) const;
  void remove(uint64_t segment);
  void add_segment(uint64_t id, uint64_t offset, uint64_t size);
  void read_first();

  FileSystem* disk_;
  FileSystem::Path folder_;
  std::string sink_;
  uint64_t id_ = 0;
  uint64_t first_ = 0;
  uint64_t stored_first_ = 0;
  // The sizes of the segments by their offsets. They follow each other up to `written_`.
  std::map<uint64_t, uint64_t> segments_;
  uint64_t written_ = 0;
  std::string unwritten_;
};

}  // namespace fanlog
