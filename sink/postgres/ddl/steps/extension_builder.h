#pragma once

#include <string>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"
#include "sink/postgres/ddl/migration_state/object_diff.h"
#include "sink/postgres/ddl/migration_state/pending_table_loads.h"
#include "sink/postgres/ddl/migration_state/refusal_warnings.h"
#include "sink/postgres/ddl/migration_state/step_side_effects.h"

namespace fanlog::ddl {

// CREATE EXTENSION makes an extension's objects on the target. This class brings what users have changed in them since.
class ExtensionBuilder {
 public:
  ExtensionBuilder(Database& target, Ledger& ledger, const Diff& diff, PendingLoads& loads, Warnings& warnings,
                   const Effects& effects, const std::string& sink)
      : target_(target),
        ledger_(ledger),
        diff_(diff),
        loads_(loads),
        warnings_(warnings),
        effects_(effects),
        sink_(sink) {}

  // Gives the extension's functions the volatility and the search path that they have on the source.
  void alter_routines(const Object& routines);
  // Claims a configuration table for the source's rows and asks for its load, or warns why the sink cannot write it.
  void claim_table(const Object& table);

 private:
  std::string obstacle_to_writing(const Object& table);

  Database& target_;
  Ledger& ledger_;
  const Diff& diff_;
  PendingLoads& loads_;
  Warnings& warnings_;
  const Effects& effects_;
  const std::string& sink_;
};

}  // namespace fanlog::ddl
