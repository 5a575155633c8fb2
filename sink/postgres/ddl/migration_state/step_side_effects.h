#pragma once

#include <set>
#include <string>

namespace fanlog::ddl {

// The side effects of a migration's steps so far. The ledger does not show them, and later steps must make up for them.
struct Effects {
  // These tables may have lost parts along with a column.
  std::set<std::string> altered_tables;
  // These objects were made or replaced, and so may lack their privileges and comments.
  std::set<std::string> remade;
  // The names of schemas that were to be dropped, but are kept because a new schema has the same name.
  std::set<std::string> reused_schemas;
  // These objects have had their turn to be built. One that is dropped to make way is taken out, and gets another.
  std::set<std::string> visited;
  // Whether an object was dropped to make way during the present pass over the wanted objects.
  bool has_cleared = false;
};

}  // namespace fanlog::ddl
