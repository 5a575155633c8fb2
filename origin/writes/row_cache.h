#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "origin/writes/write_rights.h"

namespace fanlog {

// The changes that were to be judged together depend on each other in a way that only the source can work out.
class Entangled : public WriteRefused {
 public:
  Entangled() : WriteRefused("conflict", "its changes depend on each other in a way that the origin cannot follow") {}
};

// A row as the source will have it once the changes that were judged so far are written.
struct CachedRow {
  enum class State : uint8_t { Unread, Absent, Present };

  const CellMap* table = nullptr;
  std::string key;
  State state = State::Unread;
  bool is_locked = false;
  // The key that the source holds equal to `key` has another text.
  bool is_respelt = false;
  // The first change of it is an insert, so it is hardly worth reading.
  bool is_expected = false;
  // A cell that was neither read nor written is Unchanged.
  std::vector<Cell> cells;
};

// The rows that one run of changes touches. It is of no more use once something has been written to the source.
class RowCache {
 public:
  explicit RowCache(WriteSession& session) : session_(session) {}

  // Says that the table's rows must have this cell. It does not reach rows that were read before.
  void want(const CellMap& table, size_t cell) { table_of(table).is_wanted[cell] = true; }
  bool has(const CellMap& table, Row key) { return table_of(table).rows.contains(key); }
  // The row lives as long as this object, and is Unread at first.
  CachedRow& at(const CellMap& table, Row key);

  // Reads those that are Unread, or that are to be locked and are not. Tables and rows are locked in the given order,
  // which is that of the copy's application, and so most likely that of the source's too.
  void fetch(std::span<CachedRow* const> rows, bool locks);
  // Reads a row by other unique columns than its key, as the source has it. It is empty if there is none.
  std::vector<Cell> fetch_by(const CellMap& table, std::span<const ColumnId> columns, Row values);

  // Keeps a value for as long as the rows.
  Cell keep(std::string bytes) { return Cell::value(values_.emplace_back(std::move(bytes))); }

 private:
  struct TableRows {
    std::vector<bool> is_wanted;
    std::unordered_map<std::string_view, CachedRow*> rows;
  };

  TableRows& table_of(const CellMap& table);
  std::vector<std::vector<Cell>> read(const CellMap& table, std::span<const ColumnId> by, std::span<const Row> keys,
                                      bool locks);

  WriteSession& session_;
  std::map<TableId, TableRows> tables_;
  std::deque<CachedRow> rows_;
  std::deque<std::string> values_;
};

}  // namespace fanlog
