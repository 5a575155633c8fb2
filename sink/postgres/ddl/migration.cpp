// A migration has three phases, so that names can be swapped and reused: it drops what is not wanted, renames what
// stays, and creates or alters the rest in the order of its needs. This file has that order. The statements are in
// steps/, and what the steps tell each other is in migration_state/.
//
// A statement on a table reaches its partitions and inheritors too. So parents come first, and each step looks at
// what the target has by then instead of predicting it.

#include "sink/postgres/ddl/migration.h"

#include <utility>

#include "sink/postgres/ddl/steps/extension_builder.h"
#include "sink/postgres/ddl/steps/names.h"
#include "sink/postgres/ddl/steps/part_builder.h"
#include "sink/postgres/ddl/steps/refresher.h"
#include "sink/postgres/ddl/steps/remover.h"
#include "sink/postgres/ddl/steps/renamer.h"
#include "sink/postgres/ddl/steps/schema_object_builder.h"
#include "sink/postgres/ddl/steps/table_builder.h"
#include "support/error.h"

namespace fanlog::ddl {
namespace {

// The target would create these without complaint, and they would fail when they are used.
bool is_useless_without_needs(Kind kind) {
  return kind == Kind::Trigger || kind == Kind::View || kind == Kind::Function;
}

class Migration {
 public:
  Migration(pg::Connection& connection, Ledger& ledger, const std::string& sink, Goal goal)
      : target_(connection), ledger_(ledger), sink_(sink), diff_(ledger, std::move(goal)) {}

  Outcome run();
  void build_now(const Object& object);

 private:
  std::set<std::string> forget_lost_tables();
  bool may_be_missing(const Object& object) const;
  void ensure(const std::string& key);
  void build(const Object& object);

  // Each member uses only those above it.
  Database target_;
  Ledger& ledger_;
  const std::string& sink_;
  Diff diff_;
  Effects effects_;
  PendingLoads loads_{target_, ledger_, diff_};
  Warnings warnings_{target_, ledger_, loads_, sink_};
  Remover remover_{target_, ledger_, diff_, loads_, warnings_, effects_};
  Renamer renamer_{target_, ledger_, diff_, warnings_, effects_, remover_};
  SchemaObjectBuilder schema_objects_{target_, ledger_, diff_, warnings_, effects_, remover_};
  ExtensionBuilder extensions_{target_, ledger_, diff_, loads_, warnings_, effects_, sink_};
  ColumnChanger columns_{target_, diff_, loads_, effects_, remover_};
  TableBuilder tables_{target_, ledger_, diff_, loads_, warnings_, effects_, columns_, sink_};
  Attacher attacher_{target_, loads_, warnings_};
  PartBuilder parts_{target_, ledger_, diff_, loads_, warnings_, effects_, attacher_};
  Refresher refresher_{target_, ledger_, diff_, loads_, warnings_};
};

Outcome Migration::run() {
  // The lock makes sinks migrate one at a time, as they share schemas, types and functions. Function bodies are not
  // checked, as they may name objects that are created later or not at all.
  target_.run("select pg_advisory_xact_lock(hashtext('fanlog.built')); set local check_function_bodies = off");
  std::set<std::string> lost = forget_lost_tables();
  diff_.compare();
  loads_.begin(std::move(lost));
  warnings_.forget_needless(diff_);
  remover_.drop_unwanted();
  renamer_.rename_all();
  do {
    effects_.has_cleared = false;
    for (const Object& object : diff_.goal().wanted) ensure(object.key);
  } while (effects_.has_cleared);
  for (const Object& table : diff_.goal().wanted) {
    if (table.kind == Kind::Table && ledger_.find(table.key) != nullptr)
      warnings_.about(table, [&] { name_derived_keys(target_, ledger_, table); });
  }
  refresher_.refresh_all();
  remover_.drop_standalones(true);
  ledger_.save();
  target_.settle();
  return loads_.outcome();
}

void Migration::build_now(const Object& object) {
  if (ledger_.find(object.key) != nullptr) return;
  warnings_.about(object, [&] { parts_.build(object); });
  ledger_.save();
  target_.settle();
}

// Returns those of the lost tables that held rows.
std::set<std::string> Migration::forget_lost_tables() {
  std::set<std::string> lost;
  for (const Object& table : diff_.goal().wanted) {
    const Built* built = table.kind == Kind::Table ? ledger_.find(table.key) : nullptr;
    const bool is_in_doubt = diff_.goal().verified.contains(table.key) || diff_.goal().load_changed.contains(table.key);
    if (built == nullptr || (built->object == table && !built->released && !is_in_doubt)) continue;
    if (target_.locate(built->object) != 0) continue;
    for (const std::string& key : ledger_.keys_of(table.key)) ledger_.erase(key);
    if (table.text.empty()) lost.insert(table.key);
    effects_.altered_tables.insert(table.key);
  }
  return lost;
}

// Whether the target may lack an object that the ledger has.
bool Migration::may_be_missing(const Object& object) const {
  const bool is_host_new = effects_.remade.contains(object.host_key);
  if (object.kind == Kind::ExtensionTable || ledger_.warning(object.key) != nullptr) return true;
  if (object.kind == Kind::Comment) return is_host_new && (object.column.empty() || object.has("generated"));
  if (is_host_new && (object.kind == Kind::Privileges || object.kind == Kind::ExtensionRoutines)) return true;
  return effects_.altered_tables.contains(object.host_key) || diff_.goal().load_changed.contains(object.host_key);
}

// Builds the object after all that it needs, once in a pass.
void Migration::ensure(const std::string& key) {
  const Object* object = diff_.wanted(key);
  if (object == nullptr || !effects_.visited.insert(key).second) return;
  if (!object->host_key.empty()) ensure(object->host_key);
  for (const std::string& need : object->needs) {
    if (definition_key(need) != object->host_key) ensure(diff_.wanted(need) != nullptr ? need : definition_key(need));
  }
  if (loads_.postpone_if_needed(*object)) return;
  if (!object->host_key.empty() && ledger_.find(object->host_key) == nullptr) return ledger_.set_warning(key, {});
  if (is_useless_without_needs(object->kind)) {
    if (const std::string cause = warnings_.missing_need(*object); !cause.empty()) {
      return warnings_.warn(*object, fmt::format("{} is left out, as {}", object->title(), cause));
    }
  }
  warnings_.about(*object, [&] { build(*object); });
  if (object->kind == Kind::MaterializedView) refresher_.add(key);
  if (object->kind != Kind::OperatorFamily) return;
  // What needs a family needs its classes and members.
  for (const Object* part : diff_.wanted_parts(key)) ensure(part->key);
}

void Migration::build(const Object& object) {
  if (object.kind == Kind::Table) return tables_.build(object);
  if (object.kind == Kind::Refresh) return;
  const bool is_built = ledger_.find(object.key) != nullptr;
  if (is_built && !diff_.changed().contains(object.key) && !may_be_missing(object)) return;
  warnings_.retry(object, [&] {
    if (object.kind == Kind::ExtensionTable) return extensions_.claim_table(object);
    if (object.kind == Kind::ExtensionRoutines) return extensions_.alter_routines(object);
    if (is_standalone(object.kind)) return schema_objects_.build(object);
    if (!loads_.must_wait(object)) return parts_.build(object);
    if (is_built && target_.locate(object) == 0) ledger_.erase(object.key);
  });
}

}  // namespace

Outcome migrate(pg::Connection& connection, Ledger& ledger, const std::string& sink, Goal goal) {
  return Migration(connection, ledger, sink, std::move(goal)).run();
}

void build_part_now(pg::Connection& connection, Ledger& ledger, const std::string& sink, const Object& part) {
  Migration(connection, ledger, sink, {}).build_now(part);
}

}  // namespace fanlog::ddl
