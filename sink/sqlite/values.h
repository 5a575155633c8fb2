#pragma once

#include <string>
#include <string_view>

#include "scheme/change.h"
#include "scheme/definition.h"
#include "scheme/value.h"
#include "sink/sqlite/database.h"

// How cells are stored in SQLite and read back. docs/sqlite-target.md has the table of types.
namespace fanlog::sqlite {

// Returns a type whose affinity changes no value of `kind`. Floats get none, since REAL would lose the sign of a zero.
std::string_view declared_type(ValueKind kind);

inline bool is_float(ValueKind kind) { return kind == ValueKind::Float32 || kind == ValueKind::Float64; }

// `cell` and `buffer` must last until the statement has run. Throws an Error if the cell is unchanged or malformed.
void bind_cell(Statement& statement, int parameter, ValueKind kind, Cell cell, std::string& buffer);

// Does the opposite of `bind_cell`. The result points into `buffer`. A stored value that no source's text would have
// given is foreign. It reads as value::kForeignMark, a letter for its storage class, and the value, and `bind_cell`
// turns that back too.
Cell read_cell(const Statement& statement, int column, ValueKind kind, std::string& buffer);

inline bool is_foreign_value(Cell cell) {
  return cell.bytes.size() > value::kForeignMark.size() && cell.bytes.starts_with(value::kForeignMark);
}

// Spells a value in SQL. It must not be a float, which SQLite does not parse exactly. Throws an Error for text with a
// zero byte, at which SQLite would end the statement.
std::string literal_of(ValueKind kind, std::string_view text);

}  // namespace fanlog::sqlite
