#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"
#include "sink/postgres/ddl/migration_state/pending_table_loads.h"

namespace fanlog::ddl {

// Decides what becomes of the target's refusals.
//
// An object that the target cannot have must not hold up the rows, and must not go unnoticed either. So it gets a
// warning in the ledger, which status shows until the object is built or no longer wanted. A refusal that may pass,
// such as a deadlock, is thrown instead.
class Warnings {
 public:
  Warnings(Database& target, Ledger& ledger, PendingLoads& loads, const std::string& sink)
      : target_(target), ledger_(ledger), loads_(loads), sink_(sink) {}

  // Runs `work`, and turns a refusal that it throws into an Error that names the object and the cause.
  void about(const Object& object, const std::function<void()>& work);
  // Runs `sql` for an object that replication can do without. If the target refuses permanently, this returns false and
  // records a warning. `fate` continues the object's name in that warning, as in "is left out".
  bool attempt(const Object& object, const std::string& sql, std::string_view fate = "is left out");
  // Takes back the object's warning, unless `work` gives it one.
  void retry(const Object& object, const std::function<void()>& work);

  void warn_of_refusal(const Object& object, std::string_view fate, const pg::SqlError& refusal);
  void warn(const Object& object, const std::string& text, bool caused_by_rows = false);
  // Takes back the warnings of objects that are no longer wanted.
  void forget_needless(const Diff& diff);

  // Whether the target's rows stood in the way of this very object before. Its warning stays then.
  bool failed_before(const Object& object);
  // These two tell of the warnings that this migration has given or renewed.
  bool has_warned(const std::string& key) const { return warned_.contains(key); }
  bool has_warned_of_part(const std::string& host_key) const;
  // Says why the target lacks one of the object's needs. The text is empty if it has them all.
  std::string missing_need(const Object& object) const;

 private:
  Database& target_;
  Ledger& ledger_;
  PendingLoads& loads_;
  const std::string& sink_;
  std::set<std::string> warned_;
};

}  // namespace fanlog::ddl
