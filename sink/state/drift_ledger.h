#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "scheme/ids.h"
#include "sink/state/notes.h"

namespace fanlog {

// Says where a target's rows are known or feared to differ from the source's.
class DriftLedger {
 public:
  void read(const Notes& notes);
  // Writes the ledger if it has changed.
  void save(Notes& notes);

  // How often the rows disagreed with a change, since the sink first joined.
  uint64_t conflicts() const { return conflicts_; }
  // The tables that are out of sync, each with a count that grows with every new reason. By that an audit tells whether
  // a table has drifted again while it ran. The count is 0 for an unverified table.
  const std::map<TableId, uint64_t>& tables() const { return tables_; }
  std::optional<uint64_t> of(TableId table) const;
  // Whether the table was adopted and is not yet audited, so that conflicts are expected.
  bool is_unverified(TableId table) const { return of(table) == 0; }

  void add_conflicts(TableId table, uint64_t count);
  void mark_out_of_sync(TableId table);
  void mark_unverified(TableId table);
  void mark_in_sync(TableId table);
  void forget_tables();

 private:
  uint64_t conflicts_ = 0;
  std::map<TableId, uint64_t> tables_;
  bool changed_ = false;
};

}  // namespace fanlog
