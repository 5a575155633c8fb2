#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sink/mysql/write/row_store.h"

namespace fanlog::mysql_sink {

// Writes many rows of a table with one statement. But for `insert`, the table has a key index, and no two rows of a
// call have the same key.
class BulkWriter {
 public:
  explicit BulkWriter(RowStore& store);

  // These return how many of the keys were there.
  uint64_t count(std::span<const Row> rows);
  uint64_t remove(std::span<const Row> rows);
  // Adds whole rows, each over any row of its key. The table must have no other unique index.
  uint64_t upsert(std::span<const Row> rows);
  // Sets the cells that are not unchanged, and adds no row.
  uint64_t update(std::span<const Row> rows);

  // Adds whole rows. Where that meets a row, it goes on one by one, and returns how many it has overwritten.
  uint64_t insert(std::span<const Row> rows);

 private:
  Statement inserting(std::span<const Row> rows);
  void append_keys(Statement& statement, std::span<const Row> rows);
  bool append_update(Statement& statement, std::span<const Row> rows);

  RowStore& store_;
  std::string quoted_name_;
  // "`a`" or "(`a`,`b`)"
  std::string key_list_;
  std::string upsert_tail_;
};

}  // namespace fanlog::mysql_sink
