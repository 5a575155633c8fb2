#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "origin/mysql/ddl/schema_edit.h"

namespace fanlog::mysql_source {

// What the server's catalog has under a name.
struct ShownTable {
  TableName name;
  // It has no ids yet, and is absent if there is no such table.
  std::optional<NativeTable> table;
};

// Makes the schema agree with the server, which was read at the same point of the log. A table that differs in more
// than its indexes, defaults and collations is rewritten, since its rows were not what the stream took them for.
void reconcile(std::vector<ShownTable> shown, SchemaEdit& edit);

// How the columns of two definitions differ in their names, order, storage or NULLs, or empty.
std::string column_difference(const NativeTable& known, const NativeTable& shown);

}  // namespace fanlog::mysql_source
