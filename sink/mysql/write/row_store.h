#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sink/mysql/ddl/stored_table.h"
#include "sink/mysql/write/values.h"
#include "sink/sql/write/ordered_apply.h"
#include "support/runtime/pacing.h"

namespace fanlog::mysql_sink {

// What the target's table has that decides how rows may be written to it.
struct TableFacts {
  // A unique index finds rows by the key and keeps them apart.
  bool has_key_index = false;
  // An upsert could change the wrong row through such an index, and reordered changes could violate it.
  bool has_other_unique_index = false;
  std::vector<std::string> added_columns;
};

TableFacts facts_of(const StoredTable& stored, const TableSpec& table);

// Writes single rows, and makes the parts of statements of which BulkWriter makes larger ones.
class RowStore final : public sql::RowStore {
 public:
  // `table` is arranged as the rows' cells are.
  RowStore(Session& session, std::string name, TableSpec table);

  bool insert(Row row) override;
  bool update(Row row) override;
  bool remove(Row row) override;
  Moved move(Row before, Row after) override;
  void note_overwrite(sql::Loss reason, Row row) override;

  // Returns the rows that `remove` might remove, with the columns that users added.
  std::vector<sql::NamedRow> find_whole(Row row);

  // "insert into t (a, b) values "
  const std::string& insert_head() const { return insert_head_; }
  // "(1, 'x')"
  void append_row(Statement& statement, Row row);
  // The key's value, in brackets if it has several.
  void append_key(Statement& statement, Row row);
  // The condition that finds the row.
  void append_match(Statement& statement, Row row);

  Session& session() { return session_; }
  const std::string& name() const { return name_; }
  const TableSpec& table() const { return table_; }
  const std::vector<size_t>& key() const { return key_; }
  sql::LostRows& lost() { return lost_; }

  // Users may alter the table between any two transactions. The facts are as of the last `refresh_facts`, which looks
  // at the table only once after each `doubt_facts`.
  const TableFacts& facts() const { return facts_; }
  void doubt_facts() { are_facts_fresh_ = false; }
  void refresh_facts();

 private:
  bool has_row(Row row);
  bool set_cells(Row found_by, Row row, bool with_key);
  bool clear_way(Row before, Row after);
  std::vector<sql::NamedRow> read_whole(const Statement& condition);

  Session& session_;
  std::string name_;
  TableSpec table_;
  std::vector<size_t> key_;
  std::string insert_head_;
  sql::LostRows lost_;
  std::vector<Cell> cells_;
  TableFacts facts_;
  std::string fingerprint_;
  bool are_facts_fresh_ = false;
  // A new trigger does not change the fingerprint, and looking for one is slow.
  Every trigger_search_{std::chrono::seconds(5)};
};

sql::LostRows lost_rows_of(const TableSpec& table);
// What to select for a whole row: the table's columns, then those that users added.
std::string whole_row_list(const TableSpec& table, const std::vector<std::string>& added,
                           std::string_view qualifier = "");
sql::NamedRow read_whole_row(const TableSpec& table, const std::vector<std::string>& added, mysql::RowCells selected);

}  // namespace fanlog::mysql_sink
