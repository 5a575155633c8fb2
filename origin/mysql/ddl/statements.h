#pragma once

#include "origin/mysql/ddl/schema_edit.h"

namespace fanlog::mysql_source {

enum class StatementKind : uint8_t {
  // It changes definitions, or nothing that is replicated.
  Definition,
  // It is DML in statement format, whose rows the log lacks.
  RowChange,
};

// Does to `edit` what the statement did to the source. It throws nothing: each table that a statement may concern and
// that it does not understand is put in doubt. `has_whole_catalog` says that a table which the schema lacks does not
// exist.
StatementKind follow_statement(const DdlContext& context, bool has_whole_catalog, SchemaEdit& edit);

}  // namespace fanlog::mysql_source
