#pragma once

#include "sink/postgres/ddl/database.h"

namespace fanlog::ddl {

// Takes a table or a materialized view from the storage parameters of `former`, and its columns' storage and
// compression, to its own. These only tune, so a target that does not know one does without.
void set_options(Database& target, const Object& former, const Object& table);

}  // namespace fanlog::ddl
