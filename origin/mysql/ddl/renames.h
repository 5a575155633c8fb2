#pragma once

#include <map>
#include <string>

#include "origin/mysql/ddl/schema_edit.h"

// gh-ost and pt-online-schema-change copy a table into a shadow of the new shape, and then swap the two names. No rule
// names the shadow, so it would carry what the rules keep back. It is therefore followed but never replicated, and at
// the swap it takes over the table's id and is loaded.
namespace fanlog::mysql_source {

// Makes `table` a shadow if it has such a tool's name for a helper of a table that exists.
void hide_if_shadow(NativeTable& table, const SchemaEdit& edit);

// The renames of one statement.
class Renames {
 public:
  explicit Renames(SchemaEdit& edit) : edit_(edit) {}

  void rename(const TableName& from, const TableName& to);

 private:
  void point_children(const TableName& from, const TableName& to);
  void move_table(NativeTable table, const TableName& from);
  void move_shadow(NativeTable table, const TableName& from);
  void succeed(NativeTable& shadow, const NativeTable& replaced) const;

  SchemaEdit& edit_;
  // The replicated tables that have left their names, by the keys of those.
  std::map<std::string, NativeTablePtr> displaced_;
};

}  // namespace fanlog::mysql_source
