#include "sink/postgres/ddl/migration_state/pending_table_loads.h"

#include <algorithm>
#include <utility>

namespace fanlog::ddl {

void PendingLoads::begin(std::set<std::string> lost) {
  incomplete_ = diff_.goal().incomplete;
  for (const Object& object : diff_.goal().wanted) {
    const Built* built = ledger_.find(object.key);
    if (built == nullptr || object.kind != Kind::Table || !object.text.empty()) continue;
    const uint64_t newest = std::stoull(built->object.trait("newest_column"));
    const bool lacks_values = std::any_of(object.fields.begin(), object.fields.end(), [&](const Field& field) {
      const Field* was = built->object.field(field.id);
      return was != nullptr ? was->stored_form != field.stored_form : field.id <= newest && field.generation.empty();
    });
    if (built->released || lacks_values) lost.insert(object.key);
  }
  for (const std::string& table : lost) mark_stale(table);
  for (const std::string& table : diff_.goal().loading) mark_stale(table);
}

void PendingLoads::mark_stale(const std::string& table) {
  if (!diff_.goal().loading.contains(table)) outcome_.needs_load.insert(table);
  std::vector<std::string> pending = {table};
  while (!pending.empty()) {
    const std::string next = std::move(pending.back());
    pending.pop_back();
    incomplete_.insert(next);
    if (!stale_.insert(next).second) continue;
    note_configuration_load(next);
    for (const std::string& key : ledger_.keys_of(next)) {
      const Object& part = ledger_.find(key)->object;
      const bool stays = diff_.wanted(key) != nullptr || !diff_.goal().scope.contains(next);
      if (part.kind == Kind::Attachment && stays) pending.push_back(part.trait("parent_key"));
    }
  }
}

void PendingLoads::mark_tree_stale(const Object& table) {
  if (table.text.empty()) mark_stale(table.key);
  for (const Object* below : diff_.attached_below(table.key)) {
    if (below->text.empty()) mark_stale(below->key);
  }
}

void PendingLoads::reload_configuration(const Object& table) {
  outcome_.needs_load.insert(table.key);
  mark_stale(table.key);
  configuring_.insert(table.needs.begin(), table.needs.end());
}

void PendingLoads::note_configuration_load(const std::string& table) {
  const Built* built = ledger_.find(table);
  if (built == nullptr || built->object.kind != Kind::ExtensionTable || ledger_.warning(table) != nullptr) return;
  configuring_.insert(built->object.needs.begin(), built->object.needs.end());
}

bool PendingLoads::must_wait(const Object& object) const {
  const bool stale = stale_.contains(object.host_key);
  if (object.has("half_built")) return incomplete_.contains(object.host_key);
  switch (object.kind) {
    case Kind::ForeignKey:
      return incomplete_.contains(object.host_key) || incomplete_.contains(object.trait("references"));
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

// An extension reads its configuration to accept a column's type or a value, as PostGIS does for an SRID.
bool PendingLoads::postpone_if_needed(const Object& object) {
  if ((configuring_.empty() && postponed_.empty()) || ledger_.find(object.key) != nullptr) return false;
  const bool is_table = object.kind == Kind::Table;
  const bool waits = std::any_of(object.needs.begin(), object.needs.end(), [&](const std::string& need) {
    return postponed_.contains(definition_key(need)) ||
           (is_table && need.starts_with("pg_extension:") && configuring_.contains(need));
  });
  if (!waits || (is_table && target_.locate(object) != 0)) return false;
  postpone(object);
  if (is_table && object.text.empty()) mark_stale(object.key);
  return true;
}

void PendingLoads::postpone(const Object& object) {
  postponed_.insert(object.key);
  retry_after_load(definition_key(object.key));
}

}  // namespace fanlog::ddl
