#pragma once

#include <span>
#include <vector>

#include "scheme/change.h"
#include "sink/sql/conflicts/lost_rows.h"
#include "sink/target/drift.h"

namespace fanlog::sql {

// Writes single rows of a table, and says at once what it found. A row is found by its key or, in a table without one,
// by all of its cells. Unchanged cells keep their stored values.
class RowStore {
 public:
  enum class Moved { NoRow, Yes, OverARow };

  virtual ~RowStore() = default;

  // Returns false, and changes nothing, if there is a row of that key.
  virtual bool insert(Row row) = 0;
  // Sets the cells outside the key. Returns false if there is no such row. It is called only if the table has a key.
  virtual bool update(Row row) = 0;
  // Returns false if there is no such row.
  virtual bool remove(Row row) = 0;
  // Gives the row `before` all cells of `after`, those of the key too. Another row that has the new key is removed, and
  // is lost. If there is no row `before`, nothing changes.
  virtual Moved move(Row before, Row after) = 0;
  // Says that the row of this key, if there is one, is about to be lost to `row`.
  virtual void note_overwrite(Loss reason, Row row) = 0;
};

// Adds a whole row, over any row of its key. Returns whether there was one.
bool overwrite(RowStore& store, Row row);

// Applies changes one by one so that the source wins, by the rules in sink/target/net_changes.h, and counts where the
// target disagreed. None of them is a truncate. `key` is that of the table's view.
Drift apply_in_order(RowStore& store, const std::vector<size_t>& key, std::span<const Change> changes);

}  // namespace fanlog::sql
