#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"
#include "sink/postgres/ddl/migration_state/object_diff.h"
#include "sink/postgres/ddl/migration_state/pending_table_loads.h"
#include "sink/postgres/ddl/migration_state/refusal_warnings.h"
#include "sink/postgres/ddl/migration_state/step_side_effects.h"

namespace fanlog::ddl {

// Drops what is no longer wanted, and what stands in the way of a change.
//
// Nothing is dropped with CASCADE, as that would take users' objects along. A standalone object may still be needed by
// a column that a later step changes, so it is first doomed, and goes as soon as the target lets it.
class Remover {
 public:
  Remover(Database& target, Ledger& ledger, const Diff& diff, const PendingLoads& loads, Warnings& warnings,
          Effects& effects)
      : target_(target), ledger_(ledger), diff_(diff), loads_(loads), warnings_(warnings), effects_(effects) {}

  // Drops or dooms the built objects that are not wanted, or that cannot be altered into the wanted ones.
  void drop_unwanted();
  // Dooms a standalone object that the sink created, and that no other sink has a claim on.
  void doom(const Built& built, Oid oid) { doomed_.emplace_back(built, oid); }
  // Frees the names that doomed objects hold and wanted ones need.
  void make_way();
  // Drops the doomed objects that nothing needs any more. With `last_chance`, the others are logged and left in place.
  void drop_standalones(bool last_chance);

  // Runs `sql`. If the sink's objects that depend on `table` are in its way, it drops them and tries again.
  void run_clearing(const std::string& sql, const std::string& table);
  // Drops the sink's own objects that have this need. Those that are wanted are built again later.
  void clear_dependents(const std::string& need, bool indexes_too);

 private:
  bool stays_behind(const Object& object) const;
  bool must_be_remade(const Object& former, const Object& object) const;
  void drop_part(const Object& listed);
  void drop_tables(const std::vector<Built>& tables);
  std::vector<std::string> dependents_of(const std::string& definition);

  Database& target_;
  Ledger& ledger_;
  const Diff& diff_;
  const PendingLoads& loads_;
  Warnings& warnings_;
  Effects& effects_;
  std::vector<std::pair<Built, Oid>> doomed_;
  std::optional<std::map<std::string, std::vector<std::string>>> dependents_;
};

}  // namespace fanlog::ddl
