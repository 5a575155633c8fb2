#include "sink/sqlite/schema_editor.h"

#include <map>

#include "sink/sqlite/declarations.h"
#include "sink/sqlite/table_copy.h"
#include "sink/sqlite/unfit_value.h"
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

std::string creation_sql(const std::string& name, const Layout& layout, const std::vector<AddedColumn>& added) {
  std::vector<std::string> parts;
  // Ids tell where the generated columns stand among the others at the source.
  auto generated = layout.generated.begin();
  for (const StoredColumn& column : layout.columns) {
    for (; generated != layout.generated.end() && generated->id < column.id; ++generated) {
      parts.push_back(definition_of_generated(*generated));
    }
    parts.push_back(definition_of(column));
  }
  for (; generated != layout.generated.end(); ++generated) parts.push_back(definition_of_generated(*generated));
  if (parts.empty()) parts.emplace_back(kPlaceholder);
  for (const AddedColumn& column : added) parts.push_back(column.definition);
  if (!layout.key.empty()) parts.push_back(fmt::format("PRIMARY KEY ({})", layout.names(layout.key)));
  return fmt::format("CREATE TABLE {} ({})", quote_name(name), join(parts, ", "));
}

// Creates the successor, and returns its layout.
Layout create_successor(Database& database, Layout layout, const std::vector<AddedColumn>& added) {
  layout.name = kSuccessor;
  database.execute(creation_sql(layout.name, layout, added));
  return layout;
}

// Gives a load's table the NOT NULL and defaults of `declared` without copying its rows, in the way that
// https://www.sqlite.org/lang_altertable.html describes. That is safe only as no row breaks them or lacks a column.
void redeclare(Database& database, const std::string& table, const Layout& declared) {
  database.execute(fmt::format(
      "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = {} WHERE type = 'table' AND name = {};"
      "PRAGMA schema_version = {}; PRAGMA writable_schema = RESET",
      quote_text(creation_sql(table, declared, {})), quote_text(table), database.integer("PRAGMA schema_version") + 1));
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

std::set<ColumnId> SchemaEditor::find_nulls(const Layout& table, const std::vector<ColumnId>& columns) {
  std::vector<std::string> tests;
  tests.reserve(columns.size());
  // Unlike IS NULL, typeof() does not read a long value.
  for (const ColumnId id : columns) tests.push_back(fmt::format("max(typeof({}) = 'null')", table.names({id})));
  Statement query(database_, fmt::format("SELECT {} FROM {}", join(tests, ", "), quote_name(table.name)));
  std::set<ColumnId> found;
  while (query.next()) {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (query.integer(static_cast<int>(i)) != 0) found.insert(columns[i]);
    }
  }
  return found;
}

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

void SchemaEditor::create_table(const Layout& table) { database_.execute(creation_sql(table.name, table, {})); }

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

StoredColumn SchemaEditor::add_column(const std::string& table, const StoredColumn& column,
                                      const std::optional<std::string>& value, sql::Rows rows) {
  std::string buffer;
  Value stored;
  try {
    if (value) stored = stored_value(column, Cell::value(*value), buffer);
  } catch (UnfitValue& unfit) {
    unfit.table = table;
    if (rows == sql::Rows::Current && has_rows(table)) throw;
  }
  // A default reaches the existing rows without touching them, but SQLite does not parse a real exactly.
  const bool by_default = stored.storage != Storage::Null && stored.storage != Storage::Real;
  StoredColumn declared = column;
  declared.not_null = column.not_null && by_default;
  declared.expression = by_default ? literal_of(stored) : "";
  database_.execute(fmt::format("ALTER TABLE {} ADD COLUMN {}", quote_name(table), definition_of(declared)));
  if (stored.storage == Storage::Real) {
    Statement(database_, fmt::format("UPDATE {} SET {} = ?", quote_name(table), quote_name(column.name)))
        .bind(1, stored)
        .run();
  }
  return declared;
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

bool SchemaEditor::rebuild(const Layout& table, const Layout& wanted, sql::Rows rows) try {
  const std::vector<AddedColumn> added = added_columns(database_, table);
  Layout result = wanted;
  if (!result.key.empty()) {
    const Layout successor = create_successor(database_, result, added);
    const int64_t copied = TableCopy{table, successor, stored_names(added), rows, true}.run(database_);
    if (has_more_rows(database_, table.name, copied)) {
      drop_table(kSuccessor);
      result.key.clear();
    }
  }
  if (result.key.empty()) {
    const Layout successor = create_successor(database_, result, added);
    TableCopy{table, successor, stored_names(added), rows}.run(database_);
  }
  replace_table(table.name, kSuccessor);
  return result.key == wanted.key;
} catch (UnfitValue& unfit) {
  unfit.table = table.name;
  throw;
}

void SchemaEditor::take_rows(const Layout& table, const Layout& staging, const Layout& result) {
  const std::vector<AddedColumn> added = added_columns(database_, table);
  const bool same_key = table.key == staging.key;
  if (!added.empty() || staging.generated != result.generated) {
    const Layout successor = create_successor(database_, result, added);
    TableCopy{staging, successor}.run(database_);
    const std::vector<std::string> names = stored_names(added);
    if (same_key && !table.key.empty() && !names.empty()) carry_added_values(database_, table, names);
    replace_table(table.name, kSuccessor);
  } else if (same_key && declare_alike(dialect(), table, result) && !has_more_rows(database_, staging.name, kFewRows)) {
    database_.execute("DELETE FROM " + quote_name(table.name));
    TableCopy{staging, result}.run(database_);
  } else {
    Layout renamed = staging;
    sql::rename_columns(*this, renamed, result);
    if (!declare_alike(dialect(), renamed, result)) redeclare(database_, staging.name, result);
    replace_table(table.name, staging.name);
  }
  drop_table(staging.name);
}

}  // namespace fanlog::sqlite
