#pragma once

#include <string>
#include <vector>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"
#include "sink/postgres/ddl/migration_state/object_diff.h"
#include "sink/postgres/ddl/migration_state/pending_table_loads.h"
#include "sink/postgres/ddl/migration_state/refusal_warnings.h"

namespace fanlog::ddl {

// The rows of a materialized view are not in the source's log. The target computes them from its own tables, at the
// place in the stream where the source did.
class Refresher {
 public:
  Refresher(Database& target, Ledger& ledger, const Diff& diff, const PendingLoads& loads, Warnings& warnings)
      : target_(target), ledger_(ledger), diff_(diff), loads_(loads), warnings_(warnings) {}

  // Notes a materialized view for `refresh_all`. Call it after doing so for the views that it reads.
  void add(const std::string& view) { views_.push_back(view); }
  // Refreshes those that the source has refreshed, unless a table is stale.
  void refresh_all();

 private:
  void refresh(const Object& rows);

  Database& target_;
  Ledger& ledger_;
  const Diff& diff_;
  const PendingLoads& loads_;
  Warnings& warnings_;
  std::vector<std::string> views_;
};

}  // namespace fanlog::ddl
