#pragma once

#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>
#include <vector>

#include "scheme/definition.h"
#include "support/text/json_members.h"

namespace fanlog::ddl {

using Json = nlohmann::json;
using Keys = std::set<std::string>;
using json_members::flag;
using json_members::list;
using json_members::text;
using json_members::texts;

// A definition as the planner reads it: a PostgreSQL source's own JSON, or its like for a neutral table.
struct SourceObject {
  DefinitionPtr definition;
  std::shared_ptr<const Json> json;
  // The other definitions that it or any of its parts needs.
  Keys needs;
  // The target evaluates these needs of a table or a domain for each row: in an index, a check, a generated column or a
  // partition key.
  Keys row_needs;
  std::vector<std::string> parents;
};

// The catalog in PostgreSQL's terms, with who needs whom. Only what changed is parsed again. Keys are those of
// `key_of`.
class SourceObjects {
 public:
  // Returns the keys that came, changed or went.
  Keys update(const Catalog& catalog);

  // Returns null if there is none.
  const SourceObject* find(const std::string& key) const;
  // The definition must exist.
  const Json& json_of(const std::string& key) const { return *find(key)->json; }
  // Adds to `keys` the definitions whose objects may change with theirs.
  void add_dependents(Keys& keys) const;
  // Returns the definitions whose objects depend on who needs them, where that may have changed since the last call.
  Keys take_affected();
  bool has_dependents(const std::string& key) const { return dependents_.contains(key); }
  // Whether the target calls a function as it writes rows, directly or by way of other definitions.
  bool runs_on_rows(const std::string& function) const;
  // Lists the keys that begin with `prefix`.
  std::vector<std::string> keys_from(const std::string& prefix) const;
  const Keys& materialized_views() const { return materialized_views_; }
  std::vector<std::string> partitions_of(const std::string& key) const;
  // Returns `tables` with their ancestors.
  Keys lineage(const Keys& tables) const;

 private:
  void add(const DefinitionPtr& definition);
  void add_native(const DefinitionPtr& definition);
  void remove(const std::string& key);
  void note_affected(const std::string& key);

  Catalog catalog_;
  std::map<std::string, SourceObject> source_objects_;
  std::map<std::string, Keys> dependents_;
  Keys affected_;
  Keys materialized_views_;
};

}  // namespace fanlog::ddl
