#pragma once

#include "origin/mysql/ddl/alter_clauses.h"
#include "origin/mysql/ddl/schema_edit.h"

namespace fanlog::mysql_source {

// Does what ALTER TABLE does to the table of this name, and to the others that its clauses concern.
void alter_table(const TableName& name, AlterClauses clauses, const DdlContext& context, SchemaEdit& edit);

}  // namespace fanlog::mysql_source
