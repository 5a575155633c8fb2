#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace fanlog::ddl {

using Path = std::pair<std::string, std::string>;

// Other names for what a piece of SQL names.
struct NameChanges {
  std::map<Path, Path> paths;
  std::map<std::string, std::string> columns;
  // These hold in the list after REFERENCES.
  std::map<std::string, std::string> referenced_columns;
};

// `sql` is as PostgreSQL spells definitions with an empty search path: keywords in capitals, and every object of a
// user with its schema. Strings and function bodies stay as they are, but for strings cast to regclass and the like.
std::string rewrite_names(std::string_view sql, const NameChanges& names);

}  // namespace fanlog::ddl
