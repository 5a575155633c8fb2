#pragma once

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"

namespace fanlog::ddl {

// Gives an object the owner and the grants of `privileges`, and creates the roles that they name. Only the grants of
// roles that the source names or named are touched.
void grant(Database& target, const Ledger& ledger, const Object& privileges);

}  // namespace fanlog::ddl
