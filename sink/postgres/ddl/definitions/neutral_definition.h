#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "scheme/rules/shape.h"

// Tables from a source that is not PostgreSQL.
//
// Only the neutral part of such a definition can be read here. A second way to build tables would have to learn again
// about loads, renames, other sinks and users' objects. So a neutral table is described as a PostgreSQL source would
// describe its like, and from there on the planner and the migration know no difference.
namespace fanlog::ddl {

// Whether the definition has a PostgreSQL source's own description.
inline bool is_native(const Definition& definition) { return definition.dialect.kind == SourceKind::Postgres; }

// Returns the key under which the planner and the ledger know a definition. They read meaning into a key's spelling,
// which another source is free to choose, so a neutral table's is made from its id.
std::string key_of(const Definition& definition);

// Returns the view's name, but with `public` in place of another kind of source's default schema.
TableName name_on_target(const TableView& view);
// Returns that name as it goes into SQL.
std::string quoted_name(const TableView& view);

// Returns the type of a table's column on the target, as format_type spells it. It gives each value back as the text
// that the stream has, and refuses a value that it cannot hold.
std::string declared_type(const Definition& table, const Column& column);

// Whether a neutral table's column may have values that its type on the target lacks.
bool refuses_unfit(const TableView::Kept& kept);
// Whether PostgreSQL lacks this value. It has some that other targets lack, such as NaN and the years before Christ.
bool cannot_hold(ValueKind kind, std::string_view text);

// Describes a neutral table in the JSON of a PostgreSQL source. Generated columns are left out with their indexes, as
// the stream has neither their values nor their expressions.
nlohmann::json describe_neutral(const Definition& definition);

// Throws an Error if PostgreSQL would cut one of a neutral table's names short, or if `name_on_target` gives another
// table of the shape the same name.
void require_usable_names(const TableView& view, const Shape& shape);

}  // namespace fanlog::ddl
