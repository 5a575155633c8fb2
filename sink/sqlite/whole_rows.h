#pragma once

#include "sink/sql/conflicts/conflict_log.h"
#include "sink/sql/ddl/ledger.h"
#include "sink/sqlite/database.h"
#include "sink/sqlite/dialect.h"

// Reads stored rows with all their columns, also those that users have added, but not the sink's generated ones.
namespace fanlog::sqlite {

// Reads the statement's columns from `first` on. A value of one of the layout's columns is the source's text for it, if
// the source has one. Any other is its own text, or hexadecimal if it is a blob.
sql::NamedRow read_whole_row(const Statement& statement, int first, const Layout& layout);

// Returns a collector for rows whose cells are the layout's columns.
sql::LostRows lost_rows_of(const Layout& layout);

// Keeps the live rows that the table's staged rows are about to change or remove.
void keep_rows_unlike(Database& database, const TableView& view, const sql::Built& table, sql::ConflictLog& log);

}  // namespace fanlog::sqlite
