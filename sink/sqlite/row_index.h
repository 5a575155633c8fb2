#pragma once

#include <string>

#include "sink/sqlite/database.h"
#include "sink/sqlite/dialect.h"

// The index by which the rows of a table without a key are found.
//
// SQLite builds each entry of an index in memory, so an index of whole rows would copy a huge value several times for
// one update. This one has only the first bytes of a value that may be long. It calls none but SQLite's own functions,
// so that other programs can still write the table.
namespace fanlog::sqlite {

// Builds the index unless it is there. One of another make, as version 0.1.0 left them, is replaced.
void ensure_row_index(Database& database, const std::string& name, const Layout& table);

// Returns a condition, which the index serves, that the columns equal the parameters from 1 on.
std::string whole_row_condition(const Layout& table);

}  // namespace fanlog::sqlite
