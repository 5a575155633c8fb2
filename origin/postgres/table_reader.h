#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "scheme/change.h"
#include "scheme/event.h"
#include "support/postgres.h"

namespace fanlog {

// Reads a table's rows for a load.
//
// A snapshot holds back vacuum and dies with its connection, so a large table is read in pieces: ranges of its key,
// each under a short snapshot of its own. The lock comes before the snapshot, which would otherwise see a table that
// was rewritten in between as empty.
class TableReader {
 public:
  struct Piece {
    Snapshot snapshot;
    // A source position after every transaction that the snapshot saw.
    std::string anchor;
    uint64_t rows_expected = 0;
    uint64_t table_bytes = 0;
    // Whether the table is worth more than one piece.
    bool is_large = false;
    // Whether rows come in the key's order, so that a read can go on after any of them.
    bool ordered = false;
  };
  using Key = std::vector<std::string>;

  // With a key in `after`, it reads only the rows beyond that.
  TableReader(pg::Connection& source, const Table& table, Key after, bool in_one_piece);

  // Throws an Error if the source refuses, or the table no longer fits its definition.
  Piece begin_piece();
  // A cell for each sent column, valid until the next call. Null at the piece's end.
  const std::vector<Cell>* next_row();
  // Of the last row of an ordered piece.
  const Key& last_key() const { return last_key_; }
  // After a piece's end.
  bool done() const { return done_; }

 private:
  std::string lock_table();
  std::vector<std::string> present_names();
  std::string query(const std::string& name, const std::vector<std::string>& columns, bool ordered) const;
  bool key_has_builtin_order();

  pg::Connection& source_;
  const Table& table_;
  std::vector<const Column*> sent_;
  // Indexes into `sent_`.
  std::vector<size_t> key_;
  Key last_key_;
  bool in_one_piece_;
  bool ordered_ = false;
  bool done_ = false;
  uint64_t row_limit_ = 0;
  uint64_t piece_rows_ = 0;
  uint64_t piece_bytes_ = 0;
  std::string unescaped_;
  std::vector<Cell> cells_;
};

}  // namespace fanlog
