#pragma once

#include <string>

#include "sink/postgres/ddl/plan/draft.h"

namespace fanlog::ddl {

// These plan what both tables and views can have. Such a part may name a column that is gone or not kept, and is left
// out then.

void plan_options(Object& relation, const Json& json);
// A partition that is `attached` gets its parent's triggers from the target.
void plan_triggers(Draft& draft, const Object& host, const Json& json, bool attached);
void plan_rules(Draft& draft, const Object& host, const Json& json);
void plan_statistics(Draft& draft, const Object& host, const Json& json);
// Call it last, as only the objects that are planned get their comments.
void plan_comments(Draft& draft, const std::string& key, const Json& json);

}  // namespace fanlog::ddl
