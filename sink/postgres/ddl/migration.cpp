#include "sink/postgres/ddl/migration.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace fanlog::ddl {
namespace {

// Parents come first, but trees are joined from the leaves up: a partition's index only serves its parent's once it is
// linked to those below. A half-built index comes after its table's partitions, as attaching one would give it the
// index.
std::tuple<Kind, int, int> turn_of(const Object& object) {
  if (object.has("half_built")) return {Kind::Attachment, -object.depth, 0};
  if (object.kind == Kind::IndexLink) return {Kind::Attachment, 1 - object.depth, 1};
  if (object.kind == Kind::Attachment) return {Kind::Attachment, -object.depth, 2};
  return {object.kind, object.depth, 0};
}

// The target would create these without complaint, and they would fail when they are used.
bool is_useless_without_needs(Kind kind) {
  return kind == Kind::Trigger || kind == Kind::View || kind == Kind::Function;
}

}  // namespace

Migration::Migration(pg::Connection& connection, Ledger& ledger, std::string sink, Goal goal)
    : target_(connection), ledger_(ledger), sink_(std::move(sink)), goal_(std::move(goal)) {
  std::stable_sort(goal_.wanted.begin(), goal_.wanted.end(),
                   [](const Object& one, const Object& other) { return turn_of(one) < turn_of(other); });
  for (const Object& object : goal_.wanted) wanted_[object.key] = &object;
}

const Object* Migration::wanted(const std::string& key) const {
  const auto found = wanted_.find(key);
  return found == wanted_.end() ? nullptr : found->second;
}

// Later kinds first, and within a kind parents first.
std::vector<Built> Migration::built_in_scope() const {
  std::vector<Built> found;
  for (const std::string& definition : goal_.scope) {
    for (const std::string& key : ledger_.keys_of(definition)) found.push_back(*ledger_.find(key));
  }
  std::stable_sort(found.begin(), found.end(), [](const Built& one, const Built& other) {
    return std::pair(other.object.kind, one.object.depth) < std::pair(one.object.kind, other.object.depth);
  });
  return found;
}

void Migration::about(const Object& object, const std::function<void()>& work) {
  try {
    work();
  } catch (const pg::SqlError& refusal) {
    std::string reason = refusal.what();
    if (refusal.sqlstate() == "42501")
      reason += fmt::format(" (`fanlog check --sql {}` tells the role's needs)", sink_);
    if (std::string cause = missing_need(object); !cause.empty()) reason = std::move(cause);
    throw Error("the target cannot take the change of {}: {}", object.title(), reason);
  }
}

Outcome Migration::run() {
  // Sinks share schemas, types and functions, so they take turns. Bodies may name what comes later, or never.
  target_.run("select pg_advisory_xact_lock(hashtext('fanlog.built')); set local check_function_bodies = off");
  forget_lost_tables();
  match_rebuilt_parts();
  find_changes();
  forget_needless_warnings();
  drop_unwanted();
  rename_all();
  do {
    cleared_ = false;
    for (const Object& object : goal_.wanted) ensure(object.key);
  } while (cleared_);
  for (const Object& table : goal_.wanted) {
    if (table.kind == Kind::Table && ledger_.find(table.key) != nullptr)
      about(table, [&] { name_derived_keys(table); });
  }
  refresh_all();
  drop_standalones(true);
  ledger_.save();
  target_.settle();
  return outcome_;
}

void Migration::build_now(const Object& object) {
  if (ledger_.find(object.key) != nullptr) return;
  about(object, [&] { build_part(object); });
  ledger_.save();
  target_.settle();
}

void Migration::forget_lost_tables() {
  for (const Object& table : goal_.wanted) {
    const Built* built = table.kind == Kind::Table ? ledger_.find(table.key) : nullptr;
    const bool is_catalog_stale = goal_.verified.contains(table.key) || goal_.stale.contains(table.key);
    if (built == nullptr || (built->object == table && !built->released && !is_catalog_stale)) continue;
    if (target_.locate(built->object) != 0) continue;
    for (const std::string& key : ledger_.keys_of(table.key)) ledger_.erase(key);
    if (table.text.empty()) outcome_.needs_load.insert(table.key);
    altered_.insert(table.key);
  }
}

// The source gives an index or a constraint a new id when it rebuilds it, as for a column's new type. The target does
// that by itself.
void Migration::match_rebuilt_parts() {
  for (const Object& part : goal_.wanted) {
    const bool costly =
        part.kind == Kind::Index || part.kind == Kind::Key || part.kind == Kind::Check || part.kind == Kind::ForeignKey;
    if (!costly || ledger_.find(part.key) != nullptr) continue;
    for (const std::string& key : ledger_.keys_of(part.host_key)) {
      Built built = *ledger_.find(key);
      const Object& former = built.object;
      if (wanted(key) != nullptr || former.kind != part.kind || former.text != part.text ||
          former.needs != part.needs || former.has("unique") != part.has("unique") ||
          (former.has("valid") && !part.has("valid"))) {
        continue;
      }
      ledger_.erase(key);
      built.object.key = part.key;
      ledger_.put(std::move(built));
      break;
    }
  }
}

void Migration::find_changes() {
  for (const Object& object : goal_.wanted) {
    const Built* built = ledger_.find(object.key);
    if (built != nullptr && built->object != object) former_[object.key] = built->object;
    if (built == nullptr || object.kind != Kind::Table || !object.text.empty()) continue;
    const uint64_t newest = std::stoull(built->object.trait("newest_column"));
    const bool gains_old_column = std::any_of(object.fields.begin(), object.fields.end(), [&](const Field& field) {
      return field.id <= newest && field.generation.empty() && built->object.field(field.id) == nullptr;
    });
    if (built->released || gains_old_column) outcome_.needs_load.insert(object.key);
  }
  for (const std::string& table : std::exchange(outcome_.needs_load, {})) mark_stale(table);
  for (const std::string& table : goal_.loading) mark_stale(table);
}

void Migration::mark_stale(const std::string& table) {
  if (!goal_.loading.contains(table)) outcome_.needs_load.insert(table);
  std::vector<std::string> pending = {table};
  while (!pending.empty()) {
    const std::string next = std::move(pending.back());
    pending.pop_back();
    goal_.incomplete.insert(next);
    if (!stale_.insert(next).second) continue;
    note_configuration_load(next);
    for (const std::string& key : ledger_.keys_of(next)) {
      const Object& part = ledger_.find(key)->object;
      const bool stays = wanted(key) != nullptr || !goal_.scope.contains(next);
      if (part.kind == Kind::Attachment && stays) pending.push_back(part.trait("parent_key"));
    }
  }
}

bool Migration::must_wait(const Object& object) const {
  const bool stale = stale_.contains(object.host_key);
  if (object.has("half_built")) return goal_.incomplete.contains(object.host_key);
  switch (object.kind) {
    case Kind::ForeignKey:
      return goal_.incomplete.contains(object.host_key) || goal_.incomplete.contains(object.trait("references"));
    case Kind::Check:
    case Kind::Index:
    case Kind::Key:
    case Kind::Attachment:
    case Kind::IndexLink:
      return stale;
    case Kind::Identity:
      return stale && !ledger_.find(object.host_key)->bare;
    default:
      return false;
  }
}

// Whether the target may lack an object that the ledger has.
bool Migration::is_stale(const Object& object) const {
  const bool is_host_new = regranted_.contains(object.host_key);
  if (object.kind == Kind::ExtensionTable || ledger_.warning(object.key) != nullptr) return true;
  if (object.kind == Kind::Comment) return is_host_new && (object.column.empty() || object.has("generated"));
  if (is_host_new && (object.kind == Kind::Privileges || object.kind == Kind::ExtensionRoutines)) return true;
  return altered_.contains(object.host_key) || goal_.stale.contains(object.host_key);
}

void Migration::ensure(const std::string& key) {
  const Object* object = wanted(key);
  if (object == nullptr || !visited_.insert(key).second) return;
  if (!object->host_key.empty()) ensure(object->host_key);
  for (const std::string& need : object->needs) {
    if (definition_key(need) != object->host_key) ensure(wanted(need) != nullptr ? need : definition_key(need));
  }
  if (postpone(*object)) return;
  if (!object->host_key.empty() && ledger_.find(object->host_key) == nullptr) return ledger_.set_warning(key, {});
  if (is_useless_without_needs(object->kind)) {
    if (const std::string cause = missing_need(*object); !cause.empty()) {
      return warn(*object, fmt::format("{} is left out, as {}", object->title(), cause));
    }
  }
  about(*object, [&] { build(*object); });
  if (object->kind == Kind::MaterializedView) materialized_.push_back(key);
  if (object->kind != Kind::OperatorFamily) return;
  // What needs a family needs its classes and members.
  const std::string prefix = key + '/';
  for (auto at = wanted_.lower_bound(prefix); at != wanted_.end() && at->first.starts_with(prefix); ++at)
    ensure(at->first);
}

void Migration::build(const Object& object) {
  if (object.kind == Kind::Table) return build_table(object);
  if (object.kind == Kind::Refresh) return;
  const bool is_built = ledger_.find(object.key) != nullptr;
  if (is_built && !former_.contains(object.key) && !is_stale(object)) return;
  retry(object, [&] {
    if (object.kind == Kind::ExtensionTable) return build_extension_table(object);
    if (is_standalone(object.kind)) return build_standalone(object);
    if (!must_wait(object)) return build_part(object);
    if (is_built && target_.locate(object) == 0) ledger_.erase(object.key);
  });
}

}  // namespace fanlog::ddl
