#pragma once

#include <set>

#include "sink/batch/target.h"
#include "sink/sqlite/database.h"
#include "sink/sqlite/ledger.h"

namespace fanlog::sqlite {

// As Target::reshape. Of the tables in `settled` it checks only the names: they have their views' columns and indexes.
std::set<TableId> reshape(Database& database, Ledger& ledger, const Shape& shape, const ShapeContext& context,
                          const std::set<TableId>& settled);

// Removes the sink's own objects, and leaves its tables to their users.
void dismantle(Database& database, Ledger& ledger);

}  // namespace fanlog::sqlite
