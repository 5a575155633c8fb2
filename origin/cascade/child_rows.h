#pragma once

#include <optional>
#include <span>

#include "origin/cascade/cascade_state.h"

namespace fanlog {

// Reads and writes the rows of one index, as cells of its table's present definition. The rows with equal values in a
// foreign key are a family.
//
//   key in the store                                  value
//   'r', the row's key or a hash of the row           the number of copies, and each cell after its column's id
//   'f', the reference, its values, 0, the row's key  nothing
//   'f', the reference, its values, 1                 the number of entries in the family
//   'o', the reference                                the number of rows whose values cannot be compared
//
// Rows are filed under their own keys, so that a change finds its row whatever else the log leaves out. The count
// spares a parent without children a search, and ends the search of one that has some.
class ChildRows {
 public:
  using Cells = std::span<const Cell>;

  // A row of the index. Its cells point into it, and are unchanged in the columns that are not stored.
  struct Found {
    std::string key;
    std::string value;
    std::vector<Cell> cells;
    uint64_t copies = 0;
  };

  explicit ChildRows(const ChildIndex& index);

  size_t width() const { return ids_.size(); }
  // Whether an update may change anything that is stored.
  bool is_affected_by(Cells before, Cells after) const;
  // Returns false if the index lacks the old row, or the change lacks a cell that is needed. `old` gets the old row.
  bool apply(StoreEditor& store, Operation operation, Cells before, Cells after, Found& old);

  // Where the family is whose values `pattern` has. It gives nothing if only the source could tell its members.
  std::optional<KeyRange> find_family(StoreReader& store, size_t reference, Cells pattern);
  // `member` is a key from that range, of which `family` is the first. Returns false if the row has left meanwhile.
  bool find_member(StoreReader& store, std::string_view family, const std::string& member, Found& row);

  // These keep the stored cells of a row in a form that outlasts DDL. An empty row stays empty.
  std::string pack(Cells row) const;
  void unpack(std::string_view record, std::vector<Cell>& cells) const;

 private:
  enum class Values : uint8_t { Comparable, Incomparable, Null };

  Values family_key(size_t reference, Cells row, std::string& key) const;
  std::string count_key(size_t reference) const;
  std::optional<std::string> row_key(Cells row) const;
  bool find(StoreReader& store, std::string key, Found& row) const;
  bool add(StoreEditor& store, Cells row);
  void remove(StoreEditor& store, const Found& row);
  void file(StoreEditor& store, size_t reference, const std::string& key, Cells row, bool joins) const;

  const std::string prefix_;
  // These two have an entry for each cell of the table. A filler stands in for a cell that a record lacks.
  std::vector<ColumnId> ids_;
  std::vector<Cell> fillers_;
  const DefinitionPtr definition_;
  // These have indexes into its cells.
  std::vector<size_t> stored_;
  std::vector<size_t> key_;
  std::vector<std::vector<std::pair<size_t, KeyMatch>>> references_;
};

}  // namespace fanlog
