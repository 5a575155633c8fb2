#pragma once

#include <functional>
#include <string>

#include "scheme/rules/filter.h"

namespace fanlog {

// Returns the table's column that a name in a rule stands for, or null.
using ColumnFinder = std::function<const Column*(const std::string&)>;

// How the text of a value of this kind is read for a comparison.
Reading reading_of(ValueKind kind);

// Resolves names and types. A `where` follows PostgreSQL's rules, whatever the source is. Throws an Error, with a
// remedy, for whatever a Filter could not evaluate exactly as PostgreSQL would.
Predicate bind_where(const Expression& expression, const Table& table, const ColumnFinder& find);

}  // namespace fanlog
