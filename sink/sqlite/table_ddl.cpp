#include "sink/sqlite/table_ddl.h"

#include <map>
#include <utility>

#include "sink/sqlite/additions.h"
#include "sink/sqlite/values.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace fanlog::sqlite {
namespace {

// It exists only inside a transaction, so all sinks can use the one name.
constexpr const char* kSuccessor = "_fanlog_successor";

// Renaming a table makes SQLite parse the whole schema, so with many tables it is cheaper to copy this many rows.
constexpr int64_t kFewRows = 10'000;

void create_as(Database& database, const std::string& name, const Layout& layout,
               const std::vector<AddedColumn>& added) {
  std::vector<std::string> parts;
  for (const StoredColumn& column : layout.columns) parts.push_back(definition_of(column));
  if (parts.empty()) parts.emplace_back(kPlaceholder);
  for (const AddedColumn& column : added) parts.push_back(column.definition);
  if (!layout.key.empty()) parts.push_back(fmt::format("PRIMARY KEY ({})", layout.names(layout.key)));
  database.execute(fmt::format("CREATE TABLE {} ({})", quote_name(name), join(parts, ", ")));
}

// Without `writable_schema`, one broken view anywhere in the file would fail every rename.
void alter(Database& database, const std::string& table, const std::string& action) {
  database.execute(fmt::format("PRAGMA writable_schema = ON; ALTER TABLE {} {}; PRAGMA writable_schema = OFF",
                               quote_name(table), action));
}

void rename_column(Database& database, const std::string& table, StoredColumn& column, const std::string& name) {
  alter(database, table, fmt::format("RENAME COLUMN {} TO {}", quote_name(column.name), quote_name(name)));
  column.name = name;
}

void recreate(Database& database, const std::string& table, const std::string& sql) {
  try {
    database.execute(sql);
  } catch (const Error& error) {
    if (!std::string_view(error.what()).starts_with("no such column")) throw;
    log::warning("an index of table {} went with its column: {}", table, sql);
  }
}

// `successor` takes the place of `table`, with its indexes and triggers. Whatever refers to the name stays as it is.
void succeed(Database& database, const std::string& table, const std::string& successor) {
  const std::vector<std::string> dependents = database.texts(
      "SELECT sql FROM sqlite_schema WHERE type IN ('index', 'trigger') AND sql NOT NULL AND tbl_name COLLATE NOCASE "
      "= " +
      quote_text(table));
  drop_table(database, table);
  database.execute("PRAGMA legacy_alter_table = ON");
  alter(database, successor, "RENAME TO " + quote_name(table));
  database.execute("PRAGMA legacy_alter_table = OFF");
  for (const std::string& sql : dependents) recreate(database, table, sql);
}

std::vector<std::string> stored_names(const std::vector<AddedColumn>& added) {
  std::vector<std::string> names;
  for (const AddedColumn& column : added) {
    if (!column.generated) names.push_back(quote_name(column.name));
  }
  return names;
}

// The INSERT's part from INTO on, for the columns of `to`, which `from` has too, and for `further` ones.
std::string copy_sql(const std::string& table, const Layout& to, const Layout& from, std::vector<std::string> further) {
  std::vector<std::string> values = further;
  further.push_back(to.columns.empty() ? std::string(kPlaceholder) : to.names(to.ids()));
  values.push_back(to.columns.empty() ? "NULL" : from.names(to.ids()));
  return fmt::format("INTO {} ({}) SELECT {} FROM {}", quote_name(table), join(further, ", "), join(values, ", "),
                     quote_name(from.name));
}

// A primary key in SQLite takes NULL, and one that is the rowid makes up a number for it and fails on all else.
std::string fits_key_sql(const Layout& layout) {
  std::vector<std::string> terms;
  for (const ColumnId id : layout.key) {
    const bool is_integer = declared_type(layout.column(id)->kind) == "INTEGER";
    terms.push_back(fmt::format("typeof({}) {}", layout.names({id}), is_integer ? "= 'integer'" : "<> 'null'"));
  }
  return join(terms, " AND ");
}

void carry_added_values(Database& database, const Layout& old, const std::vector<std::string>& names) {
  std::vector<std::string> assignments;
  std::vector<std::string> matches;
  assignments.reserve(names.size());
  matches.reserve(old.key.size());
  for (const std::string& name : names) assignments.push_back(fmt::format("{0} = former.{0}", name));
  for (const ColumnId id : old.key) matches.push_back(fmt::format("{0}.{1} = former.{1}", kSuccessor, old.names({id})));
  database.execute(fmt::format("UPDATE {} SET {} FROM {} AS former WHERE {}", kSuccessor, join(assignments, ", "),
                               quote_name(old.name), join(matches, " AND ")));
}

bool has_more_rows(Database& database, const std::string& table, int64_t count) {
  return database.integer(fmt::format("SELECT 1 FROM {} LIMIT 1 OFFSET {}", quote_name(table), count)) != 0;
}

}  // namespace

void create_table(Database& database, const Layout& layout) { create_as(database, layout.name, layout, {}); }

void drop_table(Database& database, const std::string& name) {
  database.execute("DROP TABLE IF EXISTS " + quote_name(name));
}

void drop_index(Database& database, const std::string& name) {
  database.execute("DROP INDEX IF EXISTS " + quote_name(name));
}

bool has_rows(Database& database, const std::string& table) { return has_more_rows(database, table, 0); }

void rename_table(Database& database, Layout& layout, const std::string& name) {
  alter(database, layout.name, "RENAME TO " + quote_name(name));
  layout.name = name;
}

void rename_columns(Database& database, Layout& layout, const Layout& wanted) {
  std::map<std::string, ColumnId> claims;
  for (const StoredColumn& column : wanted.columns) claims[folded(column.name)] = column.id;
  for (StoredColumn& column : layout.columns) {
    const auto claim = claims.find(folded(column.name));
    if (claim == claims.end() || claim->second == column.id) continue;
    rename_column(database, layout.name, column, fmt::format("{}{}_aside", kOwnPrefix, column.id));
  }
  for (StoredColumn& column : layout.columns) {
    const StoredColumn* goal = wanted.column(column.id);
    if (goal != nullptr && goal->name != column.name) rename_column(database, layout.name, column, goal->name);
  }
}

void add_column(Database& database, Layout& layout, const StoredColumn& column,
                const std::optional<std::string>& value) {
  // A default reaches the existing rows without touching them.
  const bool by_default = value && !is_float(column.kind);
  database.execute(fmt::format("ALTER TABLE {} ADD COLUMN {}{}", quote_name(layout.name), definition_of(column),
                               by_default ? " DEFAULT " + literal_of(column.kind, *value) : ""));
  layout.columns.push_back(column);
  if (!value || by_default) return;
  Statement fill(database, fmt::format("UPDATE {} SET {} = ?", quote_name(layout.name), quote_name(column.name)));
  std::string buffer;
  bind_cell(fill, 1, column.kind, Cell::value(*value), buffer);
  fill.run();
}

void rebuild(Database& database, Layout& layout, const Layout& wanted) {
  const std::vector<AddedColumn> added = added_columns(database, layout);
  const std::string copy = copy_sql(kSuccessor, wanted, layout, stored_names(added));
  Layout result = wanted;
  if (!result.key.empty()) {
    create_as(database, kSuccessor, result, added);
    const int64_t copied =
        Statement(database, fmt::format("INSERT OR IGNORE {} WHERE {}", copy, fits_key_sql(result))).run();
    if (has_more_rows(database, layout.name, copied)) {
      drop_table(database, kSuccessor);
      result.key.clear();
    }
  }
  if (result.key.empty()) {
    create_as(database, kSuccessor, result, added);
    database.execute("INSERT OR ABORT " + copy);
  }
  succeed(database, layout.name, kSuccessor);
  layout = std::move(result);
}

void take_rows(Database& database, Layout& layout, Layout staging) {
  const std::vector<AddedColumn> added = added_columns(database, layout);
  const bool same_key = layout.key == staging.key;
  Layout result = staging;
  result.name = layout.name;
  for (StoredColumn& column : result.columns) column.name = layout.column(column.id)->name;

  if (!added.empty()) {
    create_as(database, kSuccessor, result, added);
    database.execute("INSERT OR ABORT " + copy_sql(kSuccessor, result, staging, {}));
    const std::vector<std::string> names = stored_names(added);
    if (same_key && !layout.key.empty() && !names.empty()) carry_added_values(database, layout, names);
    succeed(database, layout.name, kSuccessor);
  } else if (same_key && !has_more_rows(database, staging.name, kFewRows)) {
    database.execute(
        fmt::format("DELETE FROM {}; INSERT {}", quote_name(layout.name), copy_sql(layout.name, result, staging, {})));
  } else {
    rename_columns(database, staging, result);
    succeed(database, layout.name, staging.name);
  }
  drop_table(database, staging.name);
  layout = std::move(result);
}

}  // namespace fanlog::sqlite
