#pragma once

#include <string>

#include "scheme/definition.h"

namespace fanlog {

// A command cannot know its stream's default schema, so it puts "public." before a table's name that has no schema.
// This gives the "schema.name" that the operator meant.
inline std::string meant_table_name(const std::string& given, const SourceDialect& dialect) {
  constexpr std::string_view kAssumed = "public.";
  if (!given.starts_with(kAssumed) || dialect.default_schema.empty()) return given;
  return dialect.default_schema + '.' + given.substr(kAssumed.size());
}

}  // namespace fanlog
