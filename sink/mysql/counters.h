#pragma once

#include <set>
#include <vector>

#include "sink/mysql/ddl/built_tables.h"
#include "sink/mysql/session.h"
#include "support/runtime/pacing.h"

namespace fanlog::mysql_sink {

// InnoDB keeps each AUTO_INCREMENT above the table's rows by itself. The source's counter may be higher still, as when
// the newest rows were deleted, and an application that moves over must not use their ids again. Raising a counter is
// DDL, so the value is noted in the ledger, and set now and then.
class Counters {
 public:
  Counters(Session& session, BuiltTables& tables);

  // This writes in the open transaction.
  void note(const std::vector<SequenceValue>& values);
  // The table has been made anew.
  void mark_due(TableId id) { due_.insert(id); }

  // These two are called between transactions. The first gives way to the tables' readers.
  void raise_if_due();
  void raise_all();

 private:
  void raise(TableId id, bool may_wait);

  Session& session_;
  BuiltTables& tables_;
  std::set<TableId> due_;
  Instant next_try_;
};

}  // namespace fanlog::mysql_sink
