#pragma once

#include <string>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"

namespace fanlog::ddl {

// Whether objects of this kind are renamed in place.
bool has_own_name(Kind kind);

// Gives an object another schema and name, if it is still there. An empty schema leaves it in its own.
void move_object(Database& target, Kind kind, Oid oid, const std::string& schema, const std::string& name);

// If a derived foreign key or a NOT NULL constraint of the table has the name, it gets another.
void free_constraint_name(Database& target, const std::string& table, const std::string& name);

// Gives the table's derived foreign keys the names that they have on the source.
void name_derived_keys(Database& target, const Ledger& ledger, const Object& table);

}  // namespace fanlog::ddl
