#pragma once

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"
#include "sink/postgres/ddl/migration_state/object_diff.h"
#include "sink/postgres/ddl/migration_state/refusal_warnings.h"
#include "sink/postgres/ddl/migration_state/step_side_effects.h"
#include "sink/postgres/ddl/steps/remover.h"

namespace fanlog::ddl {

// Gives the objects that stay, and their columns, attributes and labels, their new names.
//
// The new name of one thing may be the old name of another. So everything is found by its old name before anything is
// renamed, and what could collide gets a temporary name first.
class Renamer {
 public:
  Renamer(Database& target, Ledger& ledger, const Diff& diff, Warnings& warnings, Effects& effects, Remover& remover)
      : target_(target), ledger_(ledger), diff_(diff), warnings_(warnings), effects_(effects), remover_(remover) {}

  // Also drops the fields that are gone, to free their names. Afterwards the ledger has the new names, and the old
  // definitions otherwise.
  void rename_all();

 private:
  void drop_and_rename_fields();
  void drop_fields(const Object& former, const Object& object);
  bool may_rename_schema(const Built& built, const Object& schema);
  void note_new_names();

  Database& target_;
  Ledger& ledger_;
  const Diff& diff_;
  Warnings& warnings_;
  Effects& effects_;
  Remover& remover_;
};

}  // namespace fanlog::ddl
