#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "scheme/event.h"
#include "scheme/frames/frame.h"

// What a sink notes in its target, in the same transactions as the rows.
namespace fanlog {

// How far the live lane is applied.
struct Progress {
  Position position;
  // The hash of the frame before the position, and what its header said.
  Hash previous{};
  SourcePosition source_position;
  int64_t commit_time = 0;
  uint64_t total_bytes = 0;
  uint64_t total_changes = 0;
  FrameNumber oldest_open = 0;
  // This is new with every commit of the target, also one that leaves the position as it is.
  uint64_t stamp = 0;

  static Progress after(const Frame& frame);
};

// A table that is being loaded. Its rows come through a load lane while the live lane passes it over. Then the live
// lane's changes from `merge_from` on, but for those that the first snapshot saw, are merged into the rows.
struct TableLoad {
  // The present request, and the lane that serves it once its first step has come.
  uint64_t attempt = 0;
  bool in_one_snapshot = false;
  LaneId lane = 0;
  uint64_t steps = 0;

  // The target has some of the rows, from this attempt or earlier ones.
  bool begun = false;
  std::string resume_token;
  Snapshot first_snapshot;
  bool many_snapshots = false;
  // Where the source's log stood when the newest step was read.
  SourcePosition anchor;
  bool has_all_rows = false;

  // These two are empty until the transaction that began the load commits. Loads that began together share a group,
  // which stays when one starts again, and go live together.
  std::optional<FrameNumber> group;
  std::optional<FrameNumber> merge_from;
  // The first piece of the oldest transaction that was open at `merge_from`.
  FrameNumber keep_from = 0;
  uint64_t rows = 0;
  uint64_t rows_expected = 0;
  // How often the source's changes of the table have made the load start again.
  uint32_t setbacks = 0;

  // Such a table may never get all its rows, so its group does not wait for it.
  bool keeps_starting_again() const { return setbacks >= 2; }
};

std::string encode_progress(const Progress& progress);
Progress decode_progress(std::string_view bytes);
std::string encode_load(const TableLoad& load);
TableLoad decode_load(std::string_view bytes);

}  // namespace fanlog
