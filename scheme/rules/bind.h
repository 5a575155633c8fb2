#pragma once

#include <functional>
#include <string>

#include "scheme/rules/filter.h"

namespace fanlog {

// The table's column that a name in a rule stands for, or null.
using ColumnFinder = std::function<const Column*(const std::string&)>;

// Resolves names and types as PostgreSQL does. Throws an Error, with a remedy, for whatever a Filter could not
// evaluate exactly as PostgreSQL would.
Condition bind_where(const Expression& expression, const Table& table, const ColumnFinder& find);

}  // namespace fanlog
