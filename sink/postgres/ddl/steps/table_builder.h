#pragma once

#include <string>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"
#include "sink/postgres/ddl/migration_state/object_diff.h"
#include "sink/postgres/ddl/migration_state/pending_table_loads.h"
#include "sink/postgres/ddl/migration_state/refusal_warnings.h"
#include "sink/postgres/ddl/migration_state/step_side_effects.h"
#include "sink/postgres/ddl/steps/column_changer.h"

namespace fanlog::ddl {

// Creates a table with its columns, alters one that the sink has built, or takes over one that the target had.
//
// A table that was there before the sink may hold somebody's rows. Unless the goal allows overwriting them, `build`
// throws an Error that names the ways on.
class TableBuilder {
 public:
  TableBuilder(Database& target, Ledger& ledger, const Diff& diff, PendingLoads& loads, Warnings& warnings,
               Effects& effects, ColumnChanger& columns, const std::string& sink)
      : target_(target),
        ledger_(ledger),
        diff_(diff),
        loads_(loads),
        warnings_(warnings),
        effects_(effects),
        columns_(columns),
        sink_(sink) {}

  void build(const Object& table);

 private:
  Built create(const Object& table);
  Built take_over(const Object& table);

  Database& target_;
  Ledger& ledger_;
  const Diff& diff_;
  PendingLoads& loads_;
  Warnings& warnings_;
  Effects& effects_;
  ColumnChanger& columns_;
  const std::string& sink_;
};

}  // namespace fanlog::ddl
