#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "scheme/binary_rows.h"
#include "scheme/change.h"
#include "scheme/event.h"
#include "support/runtime/file_system.h"

namespace fanlog {

// The steps of a load that were read from the source before their sinks could take them. They lie in files without a
// name, which are never synced and are freed as the steps are taken. A copy shares those files and has its own place in
// them, but nothing may be added to either afterwards. A call throws Unavailable if the disk fails.
class StepSpool {
 public:
  // Each file has the name `path` for a moment.
  StepSpool(FileSystem& disk, std::filesystem::path path) : disk_(&disk), path_(std::move(path)) {}

  // Whether the disk can spare this many more bytes.
  bool has_room(uint64_t bytes) const;
  // Whether the queue is about to run out of the disk space that this takes.
  bool crowds_the_queue() const;

  // A step has rows of only one of these two kinds.
  void add_row(const std::vector<Cell>& row);
  void add_binary_rows(const BinaryRows& rows);
  void end_step(const LoadStep& step);

  // Whether it holds no step that has ended.
  bool empty() const { return steps_.empty(); }
  bool has_binary_rows() const;
  // Whether the rows of the oldest step are for `take_binary_rows`, and not for `take_row`.
  bool is_next_binary() const { return steps_.front().is_binary; }
  // Removes the oldest step, and replaces `rows` with its rows.
  LoadStep take_step(std::string& rows);
  static void take_row(ByteReader& rows, std::vector<Cell>& row);
  static BinaryRows take_binary_rows(ByteReader& rows);
  void clear();

 private:
  enum class BlockKind : uint8_t { Rows, Step };
  struct Segment {
    std::shared_ptr<File> file;
    uint64_t taken = 0;
    uint64_t written = 0;
  };
  struct StepRows {
    uint64_t size = 0;
    bool is_binary = false;
  };

  void write_rows();
  void write_in_place(std::string_view bytes);
  void write_block(BlockKind kind, std::string_view raw);
  BlockKind read_block(std::string& raw);

  FileSystem* disk_;
  std::filesystem::path path_;
  std::deque<Segment> segments_;
  uint64_t bytes_ = 0;
  // These describe each whole step, and the one that is being added.
  std::deque<StepRows> steps_;
  StepRows open_step_;
  std::string unwritten_;
};

}  // namespace fanlog
