#include "sink/sql/write/net_apply.h"

#include <unordered_map>

#include "sink/sql/conflicts/lost_rows.h"
#include "sink/sql/write/conflict.h"

namespace fanlog::sql {

// Removals come first and additions last, so that a key or a unique value is freed before it is taken again.
Drift apply_net(BulkStore& store, const std::vector<size_t>& key, const NetChanges& net) {
  Drift drift = net.drift;
  count(drift, Conflict::DeleteOfNoRow, net.deletes.size() - store.remove_all(net.deletes));
  std::unordered_map<std::string, Row> inserts_by_key;
  const auto successor = [&](Row stray) {
    if (inserts_by_key.empty()) {
      for (const Row row : net.inserts) inserts_by_key[identity_of(row, key)] = row;
    }
    const auto found = inserts_by_key.find(identity_of(stray, key));
    return found == inserts_by_key.end() ? Row() : found->second;
  };
  // A stray is a key that the changes inserted and then deleted, so the target should have no row of it. If it has
  // one, the insert would have met that row, which is the conflict that is counted.
  count(drift, Conflict::InsertOverARow, store.remove_strays(net.strays, successor));
  const std::vector<Row> to_restore = store.update_all(net.updates, false);
  count(drift, Conflict::UpdateOfNoRow, to_restore.size());
  count(drift, Conflict::RowNotRestored, store.update_all(net.patches, true).size());
  count(drift, Conflict::InsertOverARow, store.insert_all(net.inserts, to_restore));
  return drift;
}

}  // namespace fanlog::sql
