#pragma once

#include <string>
#include <string_view>

#include "origin/mysql/ddl/server_facts.h"
#include "origin/mysql/ddl/tokens.h"
#include "scheme/definition.h"

namespace fanlog::mysql_source {

// Spells "utf8" as "utf8mb3" in the name of a character set or a collation.
std::string modern_name(std::string name);

std::string charset_of(std::string_view collation);

// What a column, a table or a database says of its character set. What it leaves out is empty.
struct CollationClause {
  std::string charset;
  std::string collation;
  // It has the attribute BINARY, which asks for the binary collation of its character set.
  bool is_binary = false;

  bool empty() const { return charset.empty() && collation.empty() && !is_binary; }
  // Takes CHARACTER SET or COLLATE with its value. Returns false if neither comes next.
  bool accept(Cursor& at);
  // The collation that it means, where its owner would otherwise have `inherited`. Throws an Error if that is not
  // known.
  std::string resolve(const std::string& inherited, const DdlContext& context) const;
};

// Which texts the collation takes for equal, as far as its name tells.
KeyMatch match_of_collation(std::string_view collation);

}  // namespace fanlog::mysql_source
