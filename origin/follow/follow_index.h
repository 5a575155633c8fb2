#pragma once

#include <compare>
#include <map>
#include <span>

#include "origin/follow/store_editor.h"
#include "scheme/rules/follow.h"

// An index is the origin's own copy of what `follow` must know of one table, filed under the values of a key. It holds
// values and no verdicts, so that all sinks share it, and a new sink or another `where` on the same columns needs none.
namespace fanlog {

using IndexId = Tagged<struct IndexTag, uint32_t>;

struct IndexSpec {
  // These numbers are stored.
  enum class Kind : uint8_t {
    // One row for each value of a unique key, with only the columns that decide which sinks keep it.
    Parents = 0,
    // Whole rows, under their foreign key. The rows with one value of it are a family.
    Children = 1,
  };

  TableId table = 0;
  Kind kind = Kind::Parents;
  std::vector<std::pair<ColumnId, Reading>> key;
  // For parents, the columns that are stored. For children, the table's own key, which tells a family's rows apart.
  std::vector<ColumnId> columns;

  // The view must have a `follow`.
  static IndexSpec of_children(const TableView& view);
  static IndexSpec of_parents(const ParentLink::Parent& parent);

  // Rows without a key are told apart by all their values, and counted.
  bool counts_copies() const { return kind == Kind::Children && columns.empty(); }
  bool operator==(const IndexSpec&) const = default;
  bool operator<(const IndexSpec& other) const;
};

struct FollowIndex {
  struct KnownColumn {
    std::string text_form;
    // The value in the rows that were stored before the column was added.
    std::optional<std::string> filler;

    bool operator==(const KnownColumn&) const = default;
  };

  IndexId id = 0;
  IndexSpec spec;
  // Until it is, its changes only go into its journal.
  bool is_ready = false;
  std::map<ColumnId, KnownColumn> columns;
  // The table's present definition. It is not stored.
  DefinitionPtr definition;

  // Moves to another definition of the table. Returns false if the stored rows do not fit that.
  bool adopt(DefinitionPtr next);

  // Where the store has the descriptions of all indexes, and the contents of all.
  static KeyRange descriptions();
  static KeyRange all_contents();
  static IndexId id_in(std::string_view key);
  static KeyRange contents(IndexId id);

  std::string description_key() const;
  KeyRange rows() const;
  // The entries of its journal with the numbers from `first` on that are below `end`.
  KeyRange journal(uint64_t first = 0, uint64_t end = UINT64_MAX) const;
};
using FollowIndexes = std::map<IndexSpec, FollowIndex>;

std::string encode_index(const FollowIndex& index);
FollowIndex decode_index(std::string_view bytes);

// Adds each index that a view with a `follow` needs, at any depth, with the definition of its table. It
// leaves out the tables that do not flow, as the origin does not see their changes.
void add_needed_indexes(const TableView& view, std::map<IndexSpec, DefinitionPtr>& needed);

// Replaces `key` with bytes that are equal where the source takes the fields' values for equal. Returns false if one
// of them is NULL, as such a key points to nothing.
bool read_key(const std::vector<Field>& fields, std::span<const Cell> row, std::string& key);

}  // namespace fanlog
