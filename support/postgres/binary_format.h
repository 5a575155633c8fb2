#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "support/postgres/connection.h"

// The binary format of COPY, in which a load can pass from one server to another.
namespace fanlog::pg {

constexpr std::string_view kBinaryCopyHeader("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19);
constexpr std::string_view kBinaryCopyTrailer = "\377\377";

// Gives a table's columns by their quoted names, each with a number for the binary form of its values. Where two
// servers give a column the same number, its bytes mean the same on both. A column is left out unless that is certain
// for its type. `table` is a quoted name or an oid, and a missing table has no columns.
std::map<std::string, uint64_t> binary_forms(Connection& connection, const std::string& table);

// Names a built-in type that reads values of this form, and writes them as the column's own type does.
std::string type_for_form(uint64_t form);

}  // namespace fanlog::pg
