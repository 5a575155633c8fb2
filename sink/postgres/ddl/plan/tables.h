#pragma once

#include <string>

#include "sink/postgres/ddl/plan/draft.h"

namespace fanlog::ddl {

// Plans a kept table with its columns and all of its parts but comments.
void plan_table(Draft& draft, const std::string& key, const Json& json);

// Plans an extension's configuration table, of which the sink writes only the rows.
void plan_extension_table(Draft& draft, const std::string& key, const Json& json);

}  // namespace fanlog::ddl
