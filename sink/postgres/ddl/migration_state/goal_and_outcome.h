#pragma once

#include <set>
#include <string>
#include <vector>

#include "sink/postgres/ddl/object.h"

namespace fanlog::ddl {

// What the target is to have of some definitions. Tables are named by their keys.
struct Goal {
  // The definitions in question. Their objects that are not in `wanted` go.
  std::set<std::string> scope;
  std::vector<Object> wanted;
  // Tables that the source still has, but the rules do not choose.
  std::set<std::string> unchosen;
  std::set<std::string> loading;
  // The loading tables with their ancestors on the source.
  std::set<std::string> incomplete;
  // Tables to look for on the target, in case a user has dropped them.
  std::set<std::string> verified;
  // Tables whose load has just begun or ended. Their columns and parts are looked for as well.
  std::set<std::string> load_changed;
  bool may_overwrite = false;

  // Whether the rows that the target holds are taken for the source's.
  bool adopts() const { return may_overwrite && loading.empty(); }
};

// What a migration leaves to be done.
struct Outcome {
  // Tables that need a load and are not loading.
  std::set<std::string> needs_load;
  // Definitions with an object that cannot be created or attached until the load of another table ends.
  std::set<std::string> waiting;
};

}  // namespace fanlog::ddl
