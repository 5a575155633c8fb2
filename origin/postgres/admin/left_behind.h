#pragma once

#include <string>
#include <vector>

#include "scheme/definition.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// One kind of thing that the source holds and that is not replicated.
struct LeftBehind {
  // Such as "unlogged tables".
  std::string kind;
  // The first few, and a count of the rest.
  std::string names;
  // These do reach a PostgreSQL target whose sink is a superuser. They have no `kind`.
  bool only_without_superuser = false;
};

// `catalog` is the source's.
std::vector<LeftBehind> list_left_behind(pg::Connection& source, const Catalog& catalog);

}  // namespace fanlog::pg_source
