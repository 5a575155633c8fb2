#pragma once

#include "origin/follow/follow_index.h"

namespace fanlog {

// One row as an index stores it.
struct IndexEntry {
  std::string key;
  // How many bytes of `key` it shares with its family. It is 0 for a parent.
  size_t family_size = 0;
  // Its cells, each after its column's id, so that they outlast DDL.
  std::string record;
};

// A change of an index that has yet to be made or checked.
struct IndexChange {
  TransactionId transaction = 0;
  bool adds = false;
  IndexEntry entry;
};

std::string encode_journal_entry(TransactionId transaction, bool adds, const IndexEntry& entry);
IndexChange decode_journal_entry(std::string_view bytes);

// Reads and writes the rows of one index, as cells of its table's present definition.
//
//   key in the store                value
//   parent's key                    1, and the record
//   foreign key, 0, the row's key   the number of copies, and the record
//   foreign key, 1                  0, and the number of entries in the family
//
// The last spares a new parent the search for children, which is much slower than a look-up.
class IndexRows {
 public:
  // Whether the index may already have a row that is added, or lack one that is removed, as while it is being built.
  enum class Doubt : uint8_t { No, Yes };

  explicit IndexRows(FollowIndex index);
  IndexRows(const IndexRows&) = delete;
  IndexRows& operator=(const IndexRows&) = delete;

  const FollowIndex& index() const { return index_; }
  const std::vector<Field>& key() const { return key_; }

  // Returns false if the row's key has a NULL, so that the index leaves it out.
  bool make_entry(std::span<const Cell> row, IndexEntry& entry);
  void add(StoreEditor& store, const IndexEntry& entry, Doubt doubt);
  void remove(StoreEditor& store, const IndexEntry& entry, Doubt doubt);
  // Both are rows of the index, and they may have the same key.
  void replace(StoreEditor& store, const IndexEntry& before, const IndexEntry& after);

  // `key` is from `read_key`. The cells are valid until the next call, and NULL in the columns that are not stored.
  const std::vector<Cell>* find_parent(StoreReader& store, std::string_view key);
  // Where the children with this key are, or nothing if there are none.
  std::optional<KeyRange> find_family(StoreReader& store, std::string_view key);
  // Returns how many copies of a row the entry of the store stands for, and points `cells` into it. That is 0 for an
  // entry that only counts a family.
  uint64_t unpack(std::string_view value, std::vector<Cell>& cells) const;
  void unpack_record(std::string_view record, std::vector<Cell>& cells) const;
  // A hash of an entry's key and its row, whichever definition the row was stored under.
  uint64_t hash(std::string_view key, std::span<const Cell> row);

 private:
  uint64_t copies_of(StoreReader& store, const std::string& key);
  void count_family(StoreEditor& store, const IndexEntry& entry, bool grows);

  const FollowIndex index_;
  const std::string prefix_;
  std::vector<Field> key_;
  // These have an entry for each cell of the table.
  std::vector<ColumnId> ids_;
  std::vector<Cell> fillers_;
  // These are indexes into its cells.
  std::vector<size_t> stored_;
  std::vector<size_t> own_key_;

  std::string key_bytes_;
  std::string found_;
  std::string value_;
  std::vector<Cell> parent_;
};

}  // namespace fanlog
