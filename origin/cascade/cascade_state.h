#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "origin/follow/follow_index.h"

// InnoDB changes the rows beneath a parent by itself, and logs only the parent's change. The source cannot be asked
// which rows those were, as they are gone by then. So the origin keeps an index of each table that a foreign key can
// change, works the changes out from it, and puts them into the stream like any others.
namespace fanlog {

// What an index holds of its table's rows.
struct ChildSpec {
  // The columns of a foreign key, each with the way in which its values are compared.
  using Reference = std::vector<std::pair<ColumnId, KeyMatch>>;

  std::vector<ColumnId> key;
  std::vector<Reference> references;
  // The columns that are stored, in ascending order. With none it has whole rows, whatever columns are added later.
  std::vector<ColumnId> columns;

  // Whether an index of this kind can stand in for one of `wanted`.
  bool serves(const ChildSpec& wanted) const;
};

struct ChildIndex {
  enum class Stage : uint8_t {
    Unread,
    // The table is being read from the source, and its changes go into a journal.
    Reading,
    Ready,
  };

  // It is never used again for other contents.
  IndexId id = 0;
  ChildSpec spec;
  Stage stage = Stage::Unread;
  // The table's present definition. It is not stored.
  DefinitionPtr definition;
};

// A foreign key that acts, from its parent's side.
struct CascadeLink {
  TableId child = 0;
  // Its place among the references of the child's index.
  size_t reference = 0;
  // These are indexes into the two tables' cells.
  std::vector<size_t> parent_cells;
  std::vector<size_t> child_cells;
  ReferentialAction on_delete = ReferentialAction::None;
  ReferentialAction on_update = ReferentialAction::None;
};

// The store with the keys in it that nothing needs any more. Any thread may use it.
class CascadeStore {
 public:
  explicit CascadeStore(std::shared_ptr<Store> store) : store_(std::move(store)) {}

  const std::shared_ptr<Store>& store() const { return store_; }

  void discard(KeyRange keys) {
    const std::lock_guard lock(mutex_);
    garbage_.push_back(std::move(keys));
  }

  // The caller has to erase them.
  std::vector<KeyRange> take_garbage() {
    const std::lock_guard lock(mutex_);
    return std::exchange(garbage_, {});
  }

 private:
  const std::shared_ptr<Store> store_;
  std::mutex mutex_;
  std::vector<KeyRange> garbage_;
};

// The indexes at one point of the stream.
struct CascadeState {
  std::map<TableId, ChildIndex> indexes;
  // They are filed under their parents.
  std::map<TableId, std::vector<CascadeLink>> links;
  // The tables that have missed a cascade. Their sinks have been told to load them again, and those loads wait until
  // the index is ready, as each further cascade would void them.
  std::set<TableId> waiting;
  // Null until an index has needed it.
  std::shared_ptr<CascadeStore> store;
};

std::string encode_child_index(TableId table, const ChildIndex& index);
// The index is ready, and has no definition.
std::pair<TableId, ChildIndex> decode_child_index(std::string_view bytes);

}  // namespace fanlog
