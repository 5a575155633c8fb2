#pragma once

#include <map>
#include <string>
#include <vector>

#include "sink/postgres/ddl/ledger.h"
#include "sink/postgres/ddl/migration_state/goal_and_outcome.h"

namespace fanlog::ddl {

// A goal set against the ledger: what is wanted, what was built, and which objects differ. It never asks the target.
class Diff {
 public:
  // Sorts the wanted objects into the order in which they are built, as far as their needs leave a choice.
  Diff(Ledger& ledger, Goal goal);
  Diff(const Diff&) = delete;
  Diff& operator=(const Diff&) = delete;

  // Fills `changed`. Call it once, before any step changes the target. An index or a constraint that differs from a
  // built one only in its id takes over that one's entry in the ledger.
  void compare();

  const Goal& goal() const { return goal_; }
  // Returns null if no object of this key is wanted.
  const Object* wanted(const std::string& key) const;
  std::vector<const Object*> wanted_parts(const std::string& key) const;
  // The wanted objects that were built otherwise, as they were before the migration.
  const std::map<std::string, Object>& changed() const { return changed_; }
  // Lists the ledger's present entries in the order of dropping: later kinds first, and within a kind parents first.
  std::vector<Built> built_in_scope() const;
  // Lists the wanted tables that a statement on `table` reaches at this point of the migration.
  std::vector<const Object*> attached_below(const std::string& table) const;

 private:
  void match_rebuilt_parts();

  Ledger& ledger_;
  Goal goal_;
  std::map<std::string, const Object*> wanted_;
  std::map<std::string, Object> changed_;
};

}  // namespace fanlog::ddl
