#pragma once

#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>
#include <vector>

#include "scheme/definition.h"

namespace fanlog::ddl {

using Json = nlohmann::json;
using Keys = std::set<std::string>;

// A definition from a PostgreSQL source, parsed.
struct Native {
  DefinitionPtr definition;
  std::shared_ptr<const Json> json;
  // The other definitions that it or any of its parts needs.
  Keys needs;
  std::vector<std::string> parents;
};

// The catalog in the source's own terms. Only what changed is parsed again.
class Natives {
 public:
  // Returns the keys that came, changed or went.
  Keys update(const Catalog& catalog);

  // Null if there is none.
  const Native* find(const std::string& key) const;
  // Adds to `keys` the definitions whose objects may change with theirs.
  void add_dependents(Keys& keys) const;
  std::vector<std::string> partitions_of(const std::string& key) const;
  // `tables` with their ancestors.
  Keys lineage(const Keys& tables) const;

 private:
  void add(const DefinitionPtr& definition);
  void remove(const std::string& key);

  Catalog catalog_;
  std::map<std::string, Native> natives_;
  std::map<std::string, Keys> dependents_;
};

// A member that is an array, or an empty one.
const Json& list(const Json& object, const char* name);
// A member that is a string, or an empty one.
std::string text(const Json& object, const char* name);
bool flag(const Json& object, const char* name);
std::vector<std::string> texts(const Json& object, const char* name);

}  // namespace fanlog::ddl
