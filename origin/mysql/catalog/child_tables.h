#pragma once

#include <map>
#include <string>
#include <vector>

#include "origin/mysql/ddl/schema_edit.h"
#include "scheme/change.h"

namespace fanlog::mysql_source {

// Which tables a change of another can reach through foreign keys. It serves where the origin cannot work a cascade
// out, and so has those tables loaded again. A parent is named by `NameScope::key`, and need not be in the schema.
class ChildTables {
 public:
  ChildTables() = default;
  ChildTables(const Schema& schema, const NameScope& scope);

  bool has_any(const std::string& parent) const { return by_parent_.contains(parent); }
  std::vector<TableId> changed_by(const std::string& parent, Operation operation) const;

  // The server has foreign keys follow a table that an online migration sets aside, until the tool points them back.
  // The origin keeps no keys of such a shadow, so it cannot follow a cascade that passes through one.
  bool reaches_shadow(TableId table) const { return beyond_shadows_.contains(table); }
  std::vector<TableId> beyond_shadows(TableId table, Operation operation) const;

 private:
  struct Child {
    TableId table = 0;
    bool follows_updates = false;
    bool follows_deletes = false;
  };

  static std::vector<TableId> select(const std::vector<Child>& children, Operation operation);
  void add_to_ancestors(TableId child, const NativeTablePtr& shadow, const Schema& schema, const NameScope& scope);

  std::map<std::string, std::vector<Child>> by_parent_;
  std::map<TableId, std::vector<Child>> beyond_shadows_;
};

}  // namespace fanlog::mysql_source
