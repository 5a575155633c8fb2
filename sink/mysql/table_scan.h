#pragma once

#include <memory>
#include <string>

#include "sink/mysql/ddl/built_tables.h"
#include "sink/mysql/session.h"
#include "sink/sql/conflicts/conflict_log.h"
#include "sink/target/stored_rows.h"

// Reading whole tables, on connections of their own.
namespace fanlog::mysql_sink {

// `table` is arranged as the view's cells are.
std::unique_ptr<RowScan> open_table_scan(const TargetOptions& options, std::string name, TableSpec table);

// Keeps, in the session's open transaction, the rows of the live table `name` that its load does not have as they are.
void keep_rows_unlike(Session& session, const std::string& name, const BuiltTable& table, sql::ConflictLog& log);

}  // namespace fanlog::mysql_sink
