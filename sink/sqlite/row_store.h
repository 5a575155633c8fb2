#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/sql/write/ordered_apply.h"
#include "sink/sqlite/database.h"
#include "sink/sqlite/dialect.h"

namespace fanlog::sqlite {

// Reads and writes single rows of one table, by statements that are prepared on first use. Rows have a cell for each
// column of the layout. A row is found by its key or, without one, by all of its cells.
class RowStore final : public sql::RowStore {
 public:
  // `row_index` names the index to build if rows have to be found without a key.
  RowStore(Database& database, Layout layout, std::string row_index);

  const Layout& layout() const { return layout_; }

  bool insert(Row packed) override;
  bool update(Row packed) override;
  bool remove(Row packed) override;
  Moved move(Row before, Row after) override;
  void note_overwrite(sql::Loss reason, Row row) override;
  void clear();

  // Returns, with all their columns, the rows that `remove` could remove.
  std::vector<sql::NamedRow> find_whole(Row packed);
  // Returns the row of this key as a scan would give it. The table must have a key.
  std::optional<std::string> read(Row packed);
  sql::LostRows& lost() { return lost_; }

  // Whether the error of an insert says which row it is. The engine does that for live changes.
  void name_refused_rows(bool does) { names_refused_rows_ = does; }

  // Frees the copies that large values needed.
  void trim();

 private:
  using Cells = std::vector<Cell>;

  // The result is valid until the next call.
  const Cells& cells_of(Row row);
  // Returns the rowid of one such row.
  std::optional<int64_t> find(const Cells& row);
  // Sets the cells that are not unchanged, also those of the key.
  void update_at(int64_t rowid, const Cells& row);
  void remove_at(int64_t rowid);

  // Binds the cells at `places` from parameter `first` on, and returns the next parameter.
  int bind(Statement& statement, int first, const Cells& row, const std::vector<size_t>& places);
  // Binds from parameter 1 on. Returns false if a column cannot hold its cell, so that no stored row has it.
  bool bind_sought(Statement& statement, const Cells& row, const std::vector<size_t>& places);
  // Prepares an update of the cells at `places` that are not unchanged, and leaves those in `changed_`.
  Statement& partial_update(const Cells& row, const std::vector<size_t>& places, bool by_rowid);
  Statement prepare_update(const std::vector<size_t>& places, bool by_rowid);
  Statement prepare_find();
  bool has_same_floats(const Cells& row) const;
  std::string names(const std::vector<size_t>& places) const;
  std::string match(const std::vector<size_t>& places) const;

  Database& database_;
  Layout layout_;
  std::string table_;
  std::string row_index_;
  sql::LostRows lost_;
  bool names_refused_rows_ = false;
  // These are places in a row's cells.
  std::vector<size_t> all_;
  std::vector<size_t> key_;
  std::vector<size_t> outside_key_;
  std::vector<size_t> floats_;
  std::vector<size_t> changed_;
  Cells cells_;
  // Each parameter has a buffer for its converted value.
  std::vector<std::string> buffers_;

  Statement insert_;
  Statement update_;
  Statement remove_;
  Statement find_;
  Statement find_whole_;
  Statement read_;
  Statement remove_at_;
  std::map<std::vector<size_t>, Statement> updates_by_key_;
  std::map<std::vector<size_t>, Statement> updates_by_rowid_;
};

}  // namespace fanlog::sqlite
