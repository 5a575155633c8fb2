#pragma once

#include <set>
#include <string>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"
#include "sink/postgres/ddl/migration_state/object_diff.h"

namespace fanlog::ddl {

// Knows which tables hold rows that cannot be trusted, and which objects must wait for those tables' loads.
//
// Stale rows can break any index or constraint, and a step may find halfway that a table needs a load. So steps ask
// here each time, and do not rely on the goal's list of loading tables.
class PendingLoads {
 public:
  PendingLoads(Database& target, const Ledger& ledger, const Diff& diff)
      : target_(target), ledger_(ledger), diff_(diff) {}

  // Call it once, after Diff::compare. It marks the goal's loading tables, the `lost` ones, which are gone from the
  // target, and those that need values which the stream will not bring.
  void begin(std::set<std::string> lost);

  // Asks for the table's load, unless one is under way.
  void mark_stale(const std::string& table);
  // Marks every table that holds rows, among this one and those attached below it.
  void mark_tree_stale(const Object& table);
  // Asks for a new load of an extension's configuration table, even if one is under way.
  void reload_configuration(const Object& table);

  // Whether the table is to be loaded, or one that is attached below it.
  bool is_stale(const std::string& table) const { return stale_.contains(table); }
  bool any() const { return !stale_.empty(); }

  // Whether a part of a table must not be built before a load ends.
  bool must_wait(const Object& object) const;
  // Postpones a new object that needs an extension's configuration, or another postponed object. Returns whether it
  // did.
  bool postpone_if_needed(const Object& object);
  // The object, and every new one that needs it, is only created after a load.
  void postpone(const Object& object);
  // The definition is planned again when a load ends.
  void retry_after_load(const std::string& definition) { outcome_.waiting.insert(definition); }

  const Outcome& outcome() const { return outcome_; }

 private:
  void note_configuration_load(const std::string& table);

  Database& target_;
  const Ledger& ledger_;
  const Diff& diff_;
  std::set<std::string> stale_;
  // A foreign key from or to one of these tables would miss rows.
  std::set<std::string> incomplete_;
  // These extensions have a configuration table that is loading.
  std::set<std::string> configuring_;
  std::set<std::string> postponed_;
  Outcome outcome_;
};

}  // namespace fanlog::ddl
