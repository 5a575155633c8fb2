#pragma once

#include <string>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"
#include "sink/postgres/ddl/migration_state/object_diff.h"
#include "sink/postgres/ddl/migration_state/pending_table_loads.h"
#include "sink/postgres/ddl/migration_state/refusal_warnings.h"
#include "sink/postgres/ddl/migration_state/step_side_effects.h"
#include "sink/postgres/ddl/steps/attacher.h"

namespace fanlog::ddl {

std::string index_statement(const Object& index);

// Creates and alters the parts of tables, views and domains: defaults, indexes, constraints, triggers and the like.
//
// The target may have a part already, from a parent or from before the sink. Building it again would read the whole
// table, so an equivalent one is taken over. An index of a partitioned table is made ON ONLY that table and linked to
// each partition's, which gives all of them the source's names.
class PartBuilder {
 public:
  PartBuilder(Database& target, Ledger& ledger, const Diff& diff, PendingLoads& loads, Warnings& warnings,
              Effects& effects, Attacher& attacher)
      : target_(target),
        ledger_(ledger),
        diff_(diff),
        loads_(loads),
        warnings_(warnings),
        effects_(effects),
        attacher_(attacher) {}

  // The part's host must be in the ledger. This does not ask whether the part should wait for a load.
  void build(const Object& part);

 private:
  Oid find_equivalent(const Object& part);
  bool is_spoken_for(const std::string& table, const std::string& name) const;
  bool create(const Object& part);
  bool add_index(const Object& index, const std::string& sql);
  bool add_constraint(const Object& constraint);
  void validate(const Object& constraint);
  void warn_of_old_rows(const Object& constraint, const pg::SqlError& refusal);
  void alter(const Object& former, const Object& part, Oid oid);

  Database& target_;
  Ledger& ledger_;
  const Diff& diff_;
  PendingLoads& loads_;
  Warnings& warnings_;
  Effects& effects_;
  Attacher& attacher_;
};

}  // namespace fanlog::ddl
