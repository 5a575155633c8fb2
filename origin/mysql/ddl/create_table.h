#pragma once

#include <optional>
#include <string>

#include "origin/mysql/ddl/table_elements.h"

namespace fanlog::mysql_source {

struct CreatedTable {
  // It has no id yet, and its columns count from 1.
  NativeTable table;
  // Why it may be wrong in more than its columns' names, or empty.
  std::string doubt;
  // MariaDB keeps a sequence in a table of one row.
  bool is_sequence = false;
};

// Reads what follows the name in CREATE TABLE: the columns and keys in brackets, and the options.
CreatedTable parse_table_body(Cursor at, TableName name, const std::string& database_collation,
                              const DdlContext& context);

// Reads the result of SHOW CREATE TABLE, from a session with no unusual `sql_mode` and in UTC. It gives nothing for a
// view or a sequence, and throws an Error if the text is no table.
std::optional<NativeTable> parse_shown_table(const std::string& text, const TableName& name, const ServerFacts& server);

}  // namespace fanlog::mysql_source
