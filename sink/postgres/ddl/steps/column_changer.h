#pragma once

#include <string>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/migration_state/object_diff.h"
#include "sink/postgres/ddl/migration_state/pending_table_loads.h"
#include "sink/postgres/ddl/migration_state/step_side_effects.h"
#include "sink/postgres/ddl/steps/remover.h"

namespace fanlog::ddl {

// Adds the columns of an existing table, and changes their types, expressions and nullability.
//
// The stream has no row change for any of this, so the rows that the target holds must come to have the source's
// values by DDL alone. Where that is in doubt, the table is marked stale and loaded again.
class ColumnChanger {
 public:
  ColumnChanger(Database& target, const Diff& diff, PendingLoads& loads, Effects& effects, Remover& remover)
      : target_(target), diff_(diff), loads_(loads), effects_(effects), remover_(remover) {}

  // The columns that stay must have their new names already, and the others be gone.
  void alter(const Object& former, const Object& table);

 private:
  void add_column(const Object& table, const Field& field);
  void take_over_column(const Object& table, const Field& field, const ActualColumn& actual);
  void change_type(const Object& table, const Field& field);
  bool change_generation(const Object& table, const Field& field, const ActualColumn& actual);
  void run_or_empty(const Object& table, const std::string& sql);
  bool has_laxer_inheritor(const Object& table, const Field& field) const;
  void set_nullability(const Object& table);

  Database& target_;
  const Diff& diff_;
  PendingLoads& loads_;
  Effects& effects_;
  Remover& remover_;
};

// Declares a column for CREATE TABLE or ADD, without its NOT NULL and its default.
std::string column_text(const Database& target, const Field& field);

}  // namespace fanlog::ddl
