#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "scheme/audit.h"
#include "scheme/change.h"
#include "scheme/event.h"

namespace fanlog {

// A place in a table, after which a read can go on.
struct Bookmark {
  std::vector<std::string> key;
  // Identifies the sort order that the key was read in, as the key marks the same place only in that order. It is empty
  // if version 0.1.0 made the bookmark.
  std::string order;
};

struct ReadOptions {
  // If this has a key, only the rows beyond it are read.
  Bookmark after;
  bool in_one_snapshot = false;
  // Whether to read the generated columns too, for which rows have no cell.
  bool with_generated = false;
};

// A part of a table that is read under one snapshot.
struct TableRange {
  Snapshot snapshot;
  // A source position after every transaction that the snapshot saw.
  SourcePosition anchor;
  // These two are estimates for the whole table.
  uint64_t rows_expected = 0;
  uint64_t table_bytes = 0;
  // Whether the table is worth more than one range.
  bool is_large = false;
  // Whether rows come in the key's order, so that a read can go on after any of them.
  bool ordered = false;
  // The columns that `TableReader::generated_values` has values for.
  std::vector<GeneratedColumn> generated;
};

// Reads one table of a source, range by range, for a load or an audit. A call throws Unavailable if the read should be
// tried again, and another Error if the source refuses it or the table no longer fits its definition.
class TableReader {
 public:
  virtual ~TableReader() = default;

  virtual TableRange begin_range() = 0;
  // A cell for each sent column, valid until the next call. Null at the range's end.
  virtual const std::vector<Cell>* next_row() = 0;
  // The same vector each time. It holds the values of the row that came last.
  virtual const std::vector<Cell>& generated_values() const = 0;
  // The place of the row that came last, if the range is ordered.
  virtual const Bookmark& bookmark() const = 0;
  // Whether the range that has just ended was the last.
  virtual bool done() const = 0;

  // Called often while the engine pauses within a range. Like `next_row`, it throws Unavailable if the open read is
  // holding up the source's applications.
  virtual void give_way() {}
};

}  // namespace fanlog
