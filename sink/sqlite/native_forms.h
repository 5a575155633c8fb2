#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sink/sqlite/database.h"
#include "sink/sqlite/dialect.h"

// The stored values of decimals, dates, times, UUIDs and arrays in the forms other than Exact.
//
// SQLite compares and sorts what is stored, and an ORM finds a row only if it binds the very same bytes. So each value
// has one stored form, which is the one that Django or SQLAlchemy would write. A value that SQLite would round or sort
// wrongly has none.
namespace fanlog::sqlite {

// A double holds every decimal of this many significant digits, and SQLite and Django show no more.
constexpr int kMostDecimalDigits = 15;

// Returns nothing if the column's form cannot hold the value. The result points into `text` or `buffer`.
std::optional<Value> native_value(const StoredColumn& column, std::string_view text, std::string& buffer);

// Returns the source's text for a stored value, or nothing if `native_value` never gives that value.
std::optional<std::string> text_of_native_value(const StoredColumn& column, const Value& stored);

}  // namespace fanlog::sqlite
