#pragma once

#include <string>

#include "sink/postgres/ddl/plan/draft.h"

// Masked values need not pass what the source's values did. These functions tell what of a table still holds under its
// masks, and the planner leaves out the rest. Keys are those of tables.
namespace fanlog::ddl {

// Gives a masked column its domain's base type, as the domain's checks and NOT NULL might refuse the masked values. If
// that type would cut or round the fixed value, the column gets the widest type of its kind.
void unwrap_domain(const Draft& draft, const Json& column, const TableView::Kept& kept, Field& field);

// An index holds if it lists plain columns, and is not unique or has only hashes among its masked ones.
bool index_survives_masks(const Draft& draft, const std::string& key, const Json& index);

// A check holds if it reads no masked column, and a foreign key if each masked column is hashed on both sides.
bool constraint_survives_masks(const Draft& draft, const std::string& key, const Json& constraint);

}  // namespace fanlog::ddl
