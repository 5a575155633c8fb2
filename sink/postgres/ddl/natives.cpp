#include "sink/postgres/ddl/natives.h"

#include <nlohmann/json.hpp>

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

}  // namespace

const Json& list(const Json& object, const char* name) {
  static const Json empty = Json::array();
  const auto found = object.find(name);
  return found == object.end() ? empty : *found;
}

std::string text(const Json& object, const char* name) { return object.value(name, ""); }

bool flag(const Json& object, const char* name) { return object.value(name, false); }

std::vector<std::string> texts(const Json& object, const char* name) {
  return list(object, name).get<std::vector<std::string>>();
}

void Natives::add(const DefinitionPtr& definition) {
  const auto json = std::make_shared<const Json>(Json::parse(definition->native, nullptr, false));
  if (!json->is_object() || json->value("v", 0) != kNativeFormat) {
    throw Error("the definition {} is not from a PostgreSQL source of this Fanlog's age. Upgrade this sink",
                definition->key);
  }
  Native native{definition, json};
  collect_needs(*json, native.needs);
  native.needs.erase(definition->key);
  for (const Json& parent : list(*json, "parents")) native.parents.push_back("pg_class:" + parent.dump());
  for (const std::string& need : native.needs) dependents_[need].insert(definition->key);
  natives_[definition->key] = std::move(native);
}

void Natives::remove(const std::string& key) {
  const auto found = natives_.find(key);
  if (found == natives_.end()) return;
  for (const std::string& need : found->second.needs) {
    dependents_[need].erase(key);
    if (dependents_[need].empty()) dependents_.erase(need);
  }
  natives_.erase(found);
}

Keys Natives::update(const Catalog& catalog) {
  const std::vector<std::string> differing = catalog.definitions().differing_keys(catalog_.definitions());
  Keys changed(differing.begin(), differing.end());
  catalog_ = catalog;
  for (const std::string& key : changed) {
    remove(key);
    if (const auto now = catalog.definitions().find(key); now != catalog.definitions().end()) add(now->second);
  }
  return changed;
}

const Native* Natives::find(const std::string& key) const {
  const auto found = natives_.find(key);
  return found == natives_.end() ? nullptr : &found->second;
}

void Natives::add_dependents(Keys& keys) const {
  std::vector<std::string> pending(keys.begin(), keys.end());
  while (!pending.empty()) {
    const auto found = dependents_.find(pending.back());
    pending.pop_back();
    if (found == dependents_.end()) continue;
    for (const std::string& key : found->second) {
      // Foreign keys join most tables, and a table stays what it is when one of its parts changes.
      if (keys.insert(key).second && !find(key)->definition->table) pending.push_back(key);
    }
  }
}

std::vector<std::string> Natives::partitions_of(const std::string& key) const {
  std::vector<std::string> partitions;
  const auto found = dependents_.find(key);
  if (found == dependents_.end() || find(key)->definition->table->holds_rows) return partitions;
  for (const std::string& dependent : found->second) {
    const std::vector<std::string>& parents = find(dependent)->parents;
    if (!parents.empty() && parents.front() == key) partitions.push_back(dependent);
  }
  return partitions;
}

Keys Natives::lineage(const Keys& tables) const {
  Keys found = tables;
  std::vector<std::string> pending(tables.begin(), tables.end());
  while (!pending.empty()) {
    const Native* native = find(pending.back());
    pending.pop_back();
    if (native == nullptr) continue;
    for (const std::string& parent : native->parents) {
      if (found.insert(parent).second) pending.push_back(parent);
    }
  }
  return found;
}

}  // namespace fanlog::ddl
