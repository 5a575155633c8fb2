#pragma once

#include <string>
#include <vector>

#include "origin/mysql/ddl/table_elements.h"

namespace fanlog::mysql_source {

// Why an ALTER TABLE may have changed values in a way that no copy can work out, or empty if it is sure not to have.
// `defined` has the columns that its clauses added, changed or modified.
std::string unlogged_change(const NativeTable& before, const NativeTable& after,
                            const std::vector<ColumnClause>& defined, bool may_copy, const DdlContext& context);

}  // namespace fanlog::mysql_source
