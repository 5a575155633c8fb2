#pragma once

#include "sink/postgres/ddl/plan/draft.h"

namespace fanlog::ddl {

// Plans the classes and the loose members of an operator family.
void plan_family(Draft& draft, const Object& family, const Json& json);

// If the table is partitioned by the hash of an enum, plans an operator class that hashes as the source does, and puts
// it into the table's partition key.
void plan_enum_hashing(Draft& draft, Object& table, const Json& json);

}  // namespace fanlog::ddl
