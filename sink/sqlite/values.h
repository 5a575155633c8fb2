#pragma once

#include <string>
#include <string_view>

#include "scheme/change.h"
#include "scheme/definition.h"
#include "sink/sqlite/database.h"

// The type table of docs/sqlite-target.md.
namespace fanlog::sqlite {

// One whose affinity changes no value of `kind`. Empty for floats, since REAL would lose the sign of a zero.
std::string_view declared_type(ValueKind kind);

inline bool is_float(ValueKind kind) { return kind == ValueKind::Float32 || kind == ValueKind::Float64; }

// `cell` is not unchanged. It and `buffer` must last until the statement has run.
void bind_cell(Statement& statement, int parameter, ValueKind kind, Cell cell, std::string& buffer);

// The opposite of `bind_cell`. The result points into `buffer`. A value that `bind_cell` makes of no text of the source
// is alien: a zero byte, which the source never sends, a letter for its storage class, and the value. `bind_cell` turns
// that back too.
Cell read_cell(const Statement& statement, int column, ValueKind kind, std::string& buffer);

inline bool is_foreign_value(Cell cell) { return cell.bytes.size() >= 2 && cell.bytes.front() == '\0'; }

// A value as SQL. Not for floats, which SQLite does not parse exactly.
std::string literal_of(ValueKind kind, std::string_view text);

}  // namespace fanlog::sqlite
