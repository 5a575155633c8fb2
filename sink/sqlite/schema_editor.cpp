#include "sink/sqlite/schema_editor.h"

#include <map>

#include "sink/sqlite/declarations.h"
#include "sink/sqlite/values.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text/text.h"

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

std::vector<std::string> stored_names(const std::vector<AddedColumn>& added) {
  std::vector<std::string> names;
  for (const AddedColumn& column : added) {
    if (!column.generated) names.push_back(quote_name(column.name));
  }
  return names;
}

// Returns an INSERT from its INTO on, for the columns of `to`, which `from` has too, and for `further` ones.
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

std::map<std::string, std::string> SchemaEditor::find_objects(const std::vector<std::string>& names) {
  std::vector<std::string> quoted;
  quoted.reserve(names.size());
  for (const std::string& name : names) quoted.push_back(quote_text(name));
  Statement query(database_,
                  fmt::format("SELECT name, CASE WHEN type = 'table' AND rootpage = 0 THEN 'virtual table' ELSE type "
                              "END FROM sqlite_schema WHERE name COLLATE NOCASE IN ({}) AND type <> 'trigger'",
                              join(quoted, ", ")));
  std::map<std::string, std::string> objects;
  while (query.next()) objects[dialect().fold(query.text(0))] = query.text(1);
  return objects;
}

bool SchemaEditor::has_rows(const std::string& table) { return has_more_rows(database_, table, 0); }

std::vector<std::string> SchemaEditor::column_names(const std::string& table) {
  return database_.texts(fmt::format("SELECT name FROM pragma_table_xinfo({})", quote_text(table)));
}

std::vector<std::string> SchemaEditor::added_column_names(const Layout& table) {
  std::vector<std::string> names;
  for (const AddedColumn& column : added_columns(database_, table)) names.push_back(column.name);
  return names;
}

bool SchemaEditor::is_declared_as(const Layout& table) { return has_own_declaration(database_, table); }

std::vector<std::string> SchemaEditor::find_indexes(const Layout& table, const std::vector<ColumnId>& columns) {
  Statement query(database_, R"(
    SELECT list.name, info.name FROM pragma_index_list(?) AS list, pragma_index_info(list.name) AS info
    WHERE NOT "unique" AND NOT partial ORDER BY list.name, seqno)");
  std::map<std::string, std::vector<std::string>> indexes;
  for (query.bind_text(1, table.name); query.next();) indexes[query.text(0)].push_back(quote_name(query.text(1)));
  std::vector<std::string> found;
  for (const auto& [name, quoted] : indexes) {
    if (join(quoted, ", ") == table.names(columns)) found.push_back(name);
  }
  return found;
}

void SchemaEditor::create_table(const Layout& table) { create_as(database_, table.name, table, {}); }

void SchemaEditor::create_index(const std::string& name, const Layout& table, const std::vector<ColumnId>& columns) {
  database_.execute(
      fmt::format("CREATE INDEX {} ON {} ({})", quote_name(name), quote_name(table.name), table.names(columns)));
}

void SchemaEditor::create_view(const std::string& name, const std::string& query) {
  database_.execute(fmt::format("CREATE VIEW {} AS {}", quote_name(name), query));
}

void SchemaEditor::drop_table(const std::string& name) {
  database_.execute("DROP TABLE IF EXISTS " + quote_name(name));
}

void SchemaEditor::drop_index(const std::string& name, const std::string& /*table*/) {
  database_.execute("DROP INDEX IF EXISTS " + quote_name(name));
}

void SchemaEditor::drop_view(const std::string& name) { database_.execute("DROP VIEW IF EXISTS " + quote_name(name)); }

// Users' views and triggers follow the new name.
void SchemaEditor::rename_table(const std::string& from, const std::string& to) {
  alter(database_, from, "RENAME TO " + quote_name(to));
}

void SchemaEditor::rename_column(const std::string& table, const std::string& from, const std::string& to) {
  alter(database_, table, fmt::format("RENAME COLUMN {} TO {}", quote_name(from), quote_name(to)));
}

void SchemaEditor::add_column(const std::string& table, const StoredColumn& column,
                              const std::optional<std::string>& value) {
  // A default reaches the existing rows without touching them.
  const bool by_default = value && !is_float(column.kind);
  database_.execute(fmt::format("ALTER TABLE {} ADD COLUMN {}{}", quote_name(table), definition_of(column),
                                by_default ? " DEFAULT " + literal_of(column.kind, *value) : ""));
  if (!value || by_default) return;
  Statement fill(database_, fmt::format("UPDATE {} SET {} = ?", quote_name(table), quote_name(column.name)));
  std::string buffer;
  bind_cell(fill, 1, column.kind, Cell::value(*value), buffer);
  fill.run();
}

// `successor` takes the place of `table`, with its indexes and triggers. Whatever refers to the name stays as it is.
//
// An index whose column is gone must go too, but any other failure to create one is an error. SQLite has one code for
// all of them, so each index is compiled against both tables, between which only the columns differ.
void SchemaEditor::replace_table(const std::string& table, const std::string& successor) {
  struct Dependent {
    std::string name;
    std::string creation;
    bool is_index = false;
    bool fits_old_table = false;
  };
  std::vector<Dependent> dependents;
  Statement query(database_,
                  "SELECT name, sql, type = 'index' FROM sqlite_schema "
                  "WHERE type IN ('index', 'trigger') AND sql NOT NULL AND tbl_name COLLATE NOCASE = ?");
  for (query.bind_text(1, table); query.next();) {
    dependents.push_back({query.text(0), query.text(1), query.integer(2) != 0});
  }
  for (Dependent& dependent : dependents) {
    if (!dependent.is_index) continue;
    drop_index(dependent.name, table);
    dependent.fits_old_table = database_.compiles(dependent.creation, Database::Quoting::Lenient);
  }
  drop_table(table);
  database_.execute("PRAGMA legacy_alter_table = ON");
  rename_table(successor, table);
  database_.execute("PRAGMA legacy_alter_table = OFF");
  for (const Dependent& dependent : dependents) {
    if (dependent.fits_old_table && !database_.compiles(dependent.creation, Database::Quoting::Strict)) {
      log::warning("an index of table {} went with its column: {}", table, dependent.creation);
    } else {
      database_.execute(dependent.creation);
    }
  }
}

bool SchemaEditor::rebuild(const Layout& table, const Layout& wanted) {
  const std::vector<AddedColumn> added = added_columns(database_, table);
  const std::string copy = copy_sql(kSuccessor, wanted, table, stored_names(added));
  Layout result = wanted;
  if (!result.key.empty()) {
    create_as(database_, kSuccessor, result, added);
    const int64_t copied =
        Statement(database_, fmt::format("INSERT OR IGNORE {} WHERE {}", copy, fits_key_sql(result))).run();
    if (has_more_rows(database_, table.name, copied)) {
      drop_table(kSuccessor);
      result.key.clear();
    }
  }
  if (result.key.empty()) {
    create_as(database_, kSuccessor, result, added);
    database_.execute("INSERT OR ABORT " + copy);
  }
  replace_table(table.name, kSuccessor);
  return result.key == wanted.key;
}

void SchemaEditor::take_rows(const Layout& table, const Layout& staging, const Layout& result) {
  const std::vector<AddedColumn> added = added_columns(database_, table);
  const bool same_key = table.key == staging.key;
  if (!added.empty()) {
    create_as(database_, kSuccessor, result, added);
    database_.execute("INSERT OR ABORT " + copy_sql(kSuccessor, result, staging, {}));
    const std::vector<std::string> names = stored_names(added);
    if (same_key && !table.key.empty() && !names.empty()) carry_added_values(database_, table, names);
    replace_table(table.name, kSuccessor);
  } else if (same_key && !has_more_rows(database_, staging.name, kFewRows)) {
    database_.execute(
        fmt::format("DELETE FROM {}; INSERT {}", quote_name(table.name), copy_sql(table.name, result, staging, {})));
  } else {
    Layout renamed = staging;
    sql::rename_columns(*this, renamed, result);
    replace_table(table.name, staging.name);
  }
  drop_table(staging.name);
}

}  // namespace fanlog::sqlite
