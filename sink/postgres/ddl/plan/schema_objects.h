#pragma once

#include <string>

#include "sink/postgres/ddl/plan/draft.h"

namespace fanlog::ddl {

// Plans a definition that is not a table, such as a type, a sequence, a function or a view, with all of its parts but
// comments.
void plan_standalone(Draft& draft, const std::string& key, const Json& json);

}  // namespace fanlog::ddl
