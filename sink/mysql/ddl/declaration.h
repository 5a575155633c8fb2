#pragma once

#include <string>

#include "sink/mysql/ddl/column_types.h"
#include "sink/sql/ddl/dialect.h"

namespace fanlog::mysql_sink {

const sql::Dialect& dialect(bool ignores_case_of_tables);

// The table that a view calls for. It depends on nothing but its arguments, so equal views never cause DDL.
TableSpec declare_table(const TableView& view, const Flavour& flavour);

// Throws an Error with the rule that helps if the server would refuse the name of the table or of a column.
void require_usable_names(const TableView& view, const std::string& sink);

}  // namespace fanlog::mysql_sink
