#pragma once

#include "sink/postgres/ddl/plan/draft.h"

namespace fanlog::ddl {

// Plans an object's owner, grants and row security, if the sink replicates privileges.
void plan_privileges(Draft& draft, const Object& object, const Json& json);

// Plans a table's policies. If a restrictive one cannot hold on the target, the table gets none, and so shows no rows.
void plan_policies(Draft& draft, const Object& table, const Json& json);

}  // namespace fanlog::ddl
