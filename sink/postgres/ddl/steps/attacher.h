#pragma once

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/migration_state/pending_table_loads.h"
#include "sink/postgres/ddl/migration_state/refusal_warnings.h"

namespace fanlog::ddl {

// Attaches a partition or an inheritor to its parent.
//
// A table holds its rows just as well on its own, so most refusals only bring a warning, or a wait for another table's
// load.
class Attacher {
 public:
  Attacher(Database& target, PendingLoads& loads, Warnings& warnings)
      : target_(target), loads_(loads), warnings_(warnings) {}

  // Returns whether the table is attached now.
  bool attach(const Object& attachment);

 private:
  bool attach_partition(const Object& attachment);

  Database& target_;
  PendingLoads& loads_;
  Warnings& warnings_;
};

}  // namespace fanlog::ddl
