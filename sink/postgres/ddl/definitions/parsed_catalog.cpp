#include "sink/postgres/ddl/definitions/parsed_catalog.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "sink/postgres/ddl/definitions/neutral_definition.h"
#include "sink/postgres/ddl/object.h"
#include "support/error.h"

namespace fanlog::ddl {
namespace {

constexpr int kNativeFormat = 1;

void collect_needs(const Json& json, Keys& needs) {
  for (const std::string& need : texts(json, "needs")) needs.insert(definition_key(need));
  for (const Json& part : json) {
    if (part.is_structured()) collect_needs(part, needs);
  }
}

// The source spells some needs for the sake of sinks of 0.1.0: "fanlog:2" keeps them from a kind that they do not know,
// and of "schema's key/key" they read only the first half.
void simplify_needs(Json& json) {
  for (Json& part : json) {
    if (part.is_structured()) simplify_needs(part);
  }
  if (!json.contains("needs")) return;
  std::vector<std::string> needs;
  for (const std::string& need : texts(json, "needs")) {
    if (need != "fanlog:2") needs.push_back(need.substr(need.find('/') + 1));
  }
  json["needs"] = needs;
}

// Whether the definition is a function, an operator or an operator family. Using one calls the functions that it needs.
bool is_code(const std::string& key) {
  return key.starts_with("pg_proc:") || key.starts_with("pg_operator:") || key.starts_with("pg_opfamily:");
}

Keys row_needs_of(const Json& json) {
  Keys needs;
  const std::string kind = text(json, "kind");
  if (kind != "table" && kind != "domain") return needs;
  for (const std::string& need : texts(json, "needs")) needs.insert(need);
  collect_needs(list(json, "indexes"), needs);
  collect_needs(list(json, "constraints"), needs);
  for (const Json& column : list(json, "columns")) {
    if (column.contains("generated")) collect_needs(column, needs);
  }
  std::erase_if(needs, [](const std::string& need) { return !is_code(need); });
  return needs;
}

}  // namespace

void SourceObjects::add(const DefinitionPtr& definition) {
  if (is_native(*definition)) return add_native(definition);
  // The partitions of a neutral table become plain tables, as nothing tells their bounds.
  if (!definition->table || !definition->table->holds_rows) return;
  source_objects_[key_of(*definition)] = {.definition = definition,
                                          .json = std::make_shared<Json>(describe_neutral(*definition))};
}

void SourceObjects::add_native(const DefinitionPtr& definition) {
  const auto json = std::make_shared<Json>(Json::parse(definition->native, nullptr, false));
  if (!json->is_object() || json->value("v", 0) != kNativeFormat) {
    throw Error(Remedy("Upgrade this sink"), "the definition {} is not from a PostgreSQL source of this Fanlog's age",
                definition->key);
  }
  simplify_needs(*json);
  SourceObject object{.definition = definition, .json = json, .row_needs = row_needs_of(*json)};
  if (text(*json, "kind") == "materialized view") materialized_views_.insert(definition->key);
  collect_needs(*json, object.needs);
  object.needs.erase(definition->key);
  for (const Json& parent : list(*json, "parents")) object.parents.push_back("pg_class:" + parent.dump());
  for (const std::string& need : object.needs) dependents_[need].insert(definition->key);
  source_objects_[definition->key] = std::move(object);
}

void SourceObjects::remove(const std::string& key) {
  const auto found = source_objects_.find(key);
  if (found == source_objects_.end()) return;
  for (const std::string& need : found->second.needs) {
    dependents_[need].erase(key);
    if (dependents_[need].empty()) dependents_.erase(need);
  }
  source_objects_.erase(found);
  materialized_views_.erase(key);
}

void SourceObjects::note_affected(const std::string& key) {
  const SourceObject* object = find(key);
  if (object == nullptr) return;
  for (const std::string& need : object->needs) {
    const SourceObject* needed = find(need);
    if (needed == nullptr) continue;
    const bool may_run = object->row_needs.contains(need) || (is_code(key) && is_code(need));
    if (may_run && affected_.insert(need).second) note_affected(need);
    if (flag(*needed->json, "unlogged")) affected_.insert(need);
  }
}

Keys SourceObjects::take_affected() { return std::exchange(affected_, {}); }

bool SourceObjects::runs_on_rows(const std::string& function) const {
  Keys seen = {function};
  std::vector<std::string> pending = {function};
  while (!pending.empty()) {
    const auto found = dependents_.find(pending.back());
    pending.pop_back();
    if (found == dependents_.end()) continue;
    for (const std::string& key : found->second) {
      if (find(key)->row_needs.contains(found->first)) return true;
      if (is_code(key) && seen.insert(key).second) pending.push_back(key);
    }
  }
  return false;
}

std::vector<std::string> SourceObjects::keys_from(const std::string& prefix) const {
  std::vector<std::string> keys;
  for (auto at = source_objects_.lower_bound(prefix); at != source_objects_.end() && at->first.starts_with(prefix);
       ++at) {
    keys.push_back(at->first);
  }
  return keys;
}

Keys SourceObjects::update(const Catalog& catalog) {
  Keys changed;
  std::vector<DefinitionPtr> defined;
  for (const std::string& key : catalog.definitions().differing_keys(catalog_.definitions())) {
    if (const DefinitionPtr former = catalog_.definitions().get(key)) changed.insert(key_of(*former));
    if (const DefinitionPtr now = catalog.definitions().get(key)) changed.insert(key_of(*defined.emplace_back(now)));
  }
  catalog_ = catalog;
  for (const std::string& key : changed) note_affected(key);
  for (const std::string& key : changed) remove(key);
  for (const DefinitionPtr& definition : defined) add(definition);
  for (const std::string& key : changed) note_affected(key);
  // The search path of functions names every extension's schema.
  if (std::any_of(changed.begin(), changed.end(), [](const auto& key) { return key.starts_with("pg_extension:"); })) {
    for (const auto& entry : source_objects_) note_affected(entry.first);
  }
  return changed;
}

const SourceObject* SourceObjects::find(const std::string& key) const {
  const auto found = source_objects_.find(key);
  return found == source_objects_.end() ? nullptr : &found->second;
}

void SourceObjects::add_dependents(Keys& keys) const {
  std::vector<std::string> pending(keys.begin(), keys.end());
  while (!pending.empty()) {
    const auto found = dependents_.find(pending.back());
    pending.pop_back();
    if (found == dependents_.end()) continue;
    for (const std::string& key : found->second) {
      // The search stops at tables. A change of one of a table's parts does not affect what depends on the table, and
      // following foreign keys would reach most of the catalog.
      if (keys.insert(key).second && !find(key)->definition->table) pending.push_back(key);
    }
  }
}

std::vector<std::string> SourceObjects::partitions_of(const std::string& key) const {
  std::vector<std::string> partitions;
  const auto found = dependents_.find(key);
  if (found == dependents_.end() || find(key)->definition->table->holds_rows) return partitions;
  for (const std::string& dependent : found->second) {
    const std::vector<std::string>& parents = find(dependent)->parents;
    if (!parents.empty() && parents.front() == key) partitions.push_back(dependent);
  }
  return partitions;
}

Keys SourceObjects::lineage(const Keys& tables) const {
  Keys found = tables;
  std::vector<std::string> pending(tables.begin(), tables.end());
  while (!pending.empty()) {
    const SourceObject* object = find(pending.back());
    pending.pop_back();
    if (object == nullptr) continue;
    for (const std::string& parent : object->parents) {
      if (found.insert(parent).second) pending.push_back(parent);
    }
  }
  return found;
}

}  // namespace fanlog::ddl
