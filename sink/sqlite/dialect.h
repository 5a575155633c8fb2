#pragma once

#include <string>
#include <string_view>

#include "sink/sql/ddl/dialect.h"
#include "sink/sql/ddl/layout.h"

namespace fanlog::sqlite {

using sql::Layout;
using sql::StoredColumn;

// SQLite has no tables without columns, so a table that has none at the source gets this one.
constexpr std::string_view kPlaceholder = "_fanlog_row";

const sql::Dialect& dialect();

// These return the column's part of a CREATE TABLE.
std::string definition_of(const StoredColumn& column);
std::string definition_of_generated(const StoredColumn& column);

}  // namespace fanlog::sqlite
