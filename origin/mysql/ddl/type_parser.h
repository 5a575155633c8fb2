#pragma once

#include "origin/mysql/ddl/collations.h"
#include "origin/mysql/ddl/column_types.h"

namespace fanlog::mysql_source {

// A column's type as a statement declares it, with any of its synonyms.
struct DeclaredType {
  // It has the server's own name, but no character set yet.
  NativeType type;
  CollationClause collation;
  // SERIAL is a type, and makes its column a unique counter as well.
  bool is_serial = false;

  // Takes one of the words that may follow a type, such as UNSIGNED or COLLATE. Returns false if none comes next.
  bool accept_attribute(Cursor& at);
  // The type as the server's catalog shows it, in a table with this default. Throws an Error if that is not known.
  NativeType resolve(const std::string& table_collation, const DdlContext& context) const;
};

// Takes a type's name and the brackets after it. A name that it does not know is kept as it is.
DeclaredType parse_type(Cursor& at, const DdlContext& context);

}  // namespace fanlog::mysql_source
