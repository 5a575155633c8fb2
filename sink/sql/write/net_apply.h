#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "sink/target/net_changes.h"

namespace fanlog::sql {

// Writes many rows of a table with a key at once. No two rows of a call have the same key, so their order is free.
class BulkStore {
 public:
  virtual ~BulkStore() = default;

  // Removes the rows of these keys, and returns how many of the keys were there.
  virtual uint64_t remove_all(const std::vector<Row>& rows) = 0;
  // The same for keys that should have no row, so any row that is found is lost. `successor` gives the row that the
  // changes will put in the place of one of `rows`, which is empty if there is none.
  virtual uint64_t remove_strays(const std::vector<Row>& rows, const std::function<Row(Row)>& successor) = 0;
  // Writes each row over that of its key, and returns those whose key is not there. Only if `masked` may the rows have
  // unchanged cells, which keep their stored values.
  virtual std::vector<Row> update_all(const std::vector<Row>& rows, bool masked) = 0;
  // Adds `rows`, each over any row of its key, and returns how many met one, which is lost. Also adds `absent`, whose
  // keys are known not to be there.
  virtual uint64_t insert_all(const std::vector<Row>& rows, const std::vector<Row>& absent) = 0;
};

// Applies the net changes of a table with a key so that the source wins, and counts where the target disagreed.
Drift apply_net(BulkStore& store, const std::vector<size_t>& key, const NetChanges& net);

}  // namespace fanlog::sql
