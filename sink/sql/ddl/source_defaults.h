#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "scheme/definition.h"

// The defaults of a source's columns, as far as a database of another kind can give them the same meaning.
namespace fanlog::sql {

// Returns the expression of each column's default or generation. Only a PostgreSQL source has any.
std::map<ColumnId, std::string> expressions_of(const Definition& definition);

struct PostgresConstant {
  std::string text;
  std::string type;
};

// Reads 1.5, true, 'a'::text or (0)::numeric.
std::optional<PostgresConstant> read_constant(std::string_view expression);
// Whether the expression is now() or one of its like.
bool is_present_time(std::string_view expression);

struct SimpleDefault {
  DefaultKind kind = DefaultKind::None;
  // A Constant as the text of a cell, or the key of an AutoIncrement's SequenceValue. That key may be empty.
  std::string value;
  bool is_random_uuid = false;
};

// Leaves out the columns whose default is none of those.
std::map<ColumnId, SimpleDefault> simple_defaults(const Definition& table);

}  // namespace fanlog::sql
