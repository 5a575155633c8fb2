#pragma once

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"
#include "sink/postgres/ddl/migration_state/object_diff.h"
#include "sink/postgres/ddl/migration_state/refusal_warnings.h"
#include "sink/postgres/ddl/migration_state/step_side_effects.h"
#include "sink/postgres/ddl/steps/remover.h"

namespace fanlog::ddl {

// Creates and alters standalone objects: schemas, types, sequences, functions, views and the like.
//
// Another sink or a user may have made the same object, or the same change, already. An object that is found on the
// target is shared, and the ledger says that this sink did not create it.
class SchemaObjectBuilder {
 public:
  SchemaObjectBuilder(Database& target, Ledger& ledger, const Diff& diff, Warnings& warnings, Effects& effects,
                      Remover& remover)
      : target_(target), ledger_(ledger), diff_(diff), warnings_(warnings), effects_(effects), remover_(remover) {}

  void build(const Object& object);

 private:
  bool create(const Object& object);
  void alter(const Object& former, const Object& object);
  void add_labels(const Object& type);
  void alter_attributes(const Object& former, const Object& type);
  void alter_domain(const Object& former, const Object& domain);

  Database& target_;
  Ledger& ledger_;
  const Diff& diff_;
  Warnings& warnings_;
  Effects& effects_;
  Remover& remover_;
};

// Gives a sequence, or an identity column's, the options in its text.
void alter_sequence(Database& target, const Object& sequence);

}  // namespace fanlog::ddl
