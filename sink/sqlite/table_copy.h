#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sink/sql/ddl/schema_editor.h"
#include "sink/sqlite/database.h"
#include "sink/sqlite/dialect.h"

namespace fanlog::sqlite {

// Copies the rows of one table into another, and converts the values of the columns whose form differs.
struct TableCopy {
  // `from` has every column of `to`.
  const Layout& from;
  const Layout& to;
  // The quoted names of more columns that both tables have.
  std::vector<std::string> further;
  sql::Rows rows = sql::Rows::Current;
  // Leaves out the rows that do not fit the key of `to`, instead of failing.
  bool skips_misfits = false;

  // Returns how many rows it has copied. Throws UnfitValue if a value of current rows does not fit its new form.
  int64_t run(Database& database) const;
};

}  // namespace fanlog::sqlite
