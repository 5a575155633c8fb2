#pragma once

#include <optional>
#include <string>

#include "origin/mysql/ddl/column_types.h"
#include "origin/mysql/ddl/tokens.h"

// ADD COLUMN fills the old rows with no row event, so the origin must work out the value that the server stored. These
// functions give it as the text of a cell, and give nothing wherever the server's conversion is not plain.
namespace fanlog::mysql_source {

struct Literal {
  enum class Kind : uint8_t { Null, Number, Text, Bytes };

  Kind kind = Kind::Null;
  // A Number has its sign.
  std::string text;
};

// Takes a literal if one comes next. A string in a character set of its own counts only if it is ASCII or UTF-8.
std::optional<Literal> accept_literal(Cursor& at);

// What a column stores for a literal that is not NULL.
std::optional<std::string> stored_value(const Literal& literal, const NativeType& type, const DdlContext& context);

// What it stores for CURRENT_TIMESTAMP.
std::optional<std::string> stored_time(const NativeType& type, const DdlContext& context);

// What it stores if it is NOT NULL and has no default.
std::optional<std::string> implicit_value(const NativeType& type);

}  // namespace fanlog::mysql_source
