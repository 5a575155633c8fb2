#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "scheme/audit.h"
#include "scheme/binary_rows.h"
#include "scheme/change.h"
#include "scheme/event.h"

namespace fanlog {

class Filter;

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
  // Whether a table that is read under one snapshot may come in several ranges, between which it is not locked.
  bool may_keep_snapshot = false;
  // The reader may leave out rows that pass none of these, unless there are none or one is null. They must outlive it.
  std::vector<const Filter*> filters;
  // Whether the first range should have `rows_by_filter`.
  bool estimates_each_filter = false;
  // Unless this is empty, the reader may give binary rows of just these columns, in place of cells.
  std::vector<ColumnId> binary_columns;
  // If this is set, it is called every few seconds while a range waits for the table's lock. It may throw.
  std::function<void()> on_lock_wait;
};

// A part of a table that is read under one snapshot.
struct TableRange {
  Snapshot snapshot;
  // A source position after every transaction that the snapshot saw.
  SourcePosition anchor;
  // These are estimates for the whole table: the rows that the reader gives, and its size.
  uint64_t rows_expected = 0;
  uint64_t table_bytes = 0;
  // The rows that pass each of several filters. It is empty if the reader does not know.
  std::vector<uint64_t> rows_by_filter;
  // Whether the table is worth more than one range.
  bool is_large = false;
  // Whether rows come in the key's order, so that a read can go on after any of them.
  bool ordered = false;
  // Whether the snapshot stays open for a further range, which should therefore follow at once.
  bool keeps_snapshot = false;
  // Whether its rows come from `next_binary_rows` instead of `next_row`.
  bool is_binary = false;
  // The columns that `TableReader::generated_values` has values for.
  std::vector<GeneratedColumn> generated;
};

// Reads one table of a source, range by range, for a load or an audit. A call throws Unavailable if the read should be
// tried again, and another Error if the source refuses it or the table no longer fits its definition.
class TableReader {
 public:
  virtual ~TableReader() = default;

  // Says whether the sinks have applied nearly all that was read. More effort of the source is only worth it then.
  virtual void set_sinks_waiting(bool /*are_waiting*/) {}
  virtual TableRange begin_range() = 0;
  // A cell for each sent column, valid until the next call. Null at the range's end.
  virtual const std::vector<Cell>* next_row() = 0;
  // About `bytes` of rows, valid until the next call. Null at the range's end.
  virtual const BinaryRows* next_binary_rows(size_t /*bytes*/) { return nullptr; }
  // The same vector each time. It holds the values of the row that came last.
  virtual const std::vector<Cell>& generated_values() const = 0;
  // The place of the row that came last, if the range is ordered.
  virtual const Bookmark& bookmark() const = 0;
  // Whether the range that has just ended was the last.
  virtual bool done() const = 0;

  // Called often while the engine pauses with a snapshot open. Like `next_row`, it throws Unavailable if the read is
  // holding up the source's applications.
  virtual void give_way() {}
};

}  // namespace fanlog
