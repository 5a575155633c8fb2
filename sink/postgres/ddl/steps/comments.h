#pragma once

#include <string>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"

namespace fanlog::ddl {

// Returns the statement that gives the comment's object `literal` as its comment, or an empty text if the target lacks
// the object.
std::string comment_statement(Database& target, const Ledger& ledger, const Object& comment,
                              const std::string& literal);

}  // namespace fanlog::ddl
