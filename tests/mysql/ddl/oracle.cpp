#include "tests/mysql/ddl/oracle.h"

#include <algorithm>
#include <catch2/catch.hpp>

#include "origin/mysql/catalog/catalog_reading.h"
#include "origin/mysql/ddl/statements.h"
#include "origin/mysql/ddl/tokens.h"
#include "origin/mysql/values/selected.h"

namespace fanlog::test {
namespace {

using namespace mysql_source;

// The session's clock stands still here, as the log would tell.
constexpr int64_t kStatementTime = 1'900'000'000'123'456;
constexpr uint32_t kUtf8mb4GeneralCi = 45;
constexpr uint32_t kUtf16GeneralCi = 54;

std::string summary_of(const NativeTable& table) {
  std::string text = fmt::format("{} {}\n", table.engine, table.collation);
  for (const NativeColumn& column : table.columns) {
    text +=
        fmt::format("{} {} {} null={} generated={} invisible={}\n", column.name, mysql::type_sql(column.type),
                    column.type.collation, !column.not_null, static_cast<int>(column.generated), column.is_invisible);
  }
  std::vector<std::string> keys;
  for (const NativeIndex& index : table.indexes) {
    std::string& line = keys.emplace_back(fmt::format("index {} {}", index.name, static_cast<int>(index.kind)));
    for (const NativeIndex::Part& part : index.parts) {
      line += fmt::format(" {}({})", part.column == 0 ? "" : table.column(part.column)->name, part.prefix);
    }
  }
  for (const NativeForeignKey& key : table.foreign_keys) {
    keys.push_back(fmt::format("foreign key {} {} {}.{} {} {}", key.name, table.column(key.columns[0])->name,
                               key.parent.name, key.parent_columns[0], static_cast<int>(key.on_delete),
                               static_cast<int>(key.on_update)));
  }
  std::ranges::sort(keys);
  for (const std::string& line : keys) text += line + '\n';
  return text;
}

uint64_t bits_of_mode(const std::string& mode) {
  const std::map<std::string, uint64_t> bits{{"REAL_AS_FLOAT", sql_mode::kRealAsFloat},
                                             {"ANSI_QUOTES", sql_mode::kAnsiQuotes},
                                             {"NO_BACKSLASH_ESCAPES", sql_mode::kNoBackslashEscapes},
                                             {"NO_ZERO_IN_DATE", sql_mode::kNoZeroInDate},
                                             {"NO_ZERO_DATE", sql_mode::kNoZeroDate},
                                             {"ALLOW_INVALID_DATES", sql_mode::kAllowInvalidDates},
                                             {"STRICT_ALL_TABLES", sql_mode::kStrictAllTables}};
  uint64_t sum = 0;
  for (const auto& [name, bit] : bits) sum |= mode.find(name) != std::string::npos ? bit : 0;
  return sum;
}

}  // namespace

Oracle::Oracle()
    : charsets_([this](const std::string& query) { return catalog_.execute(query).string(); }),
      server_(read_server_facts(catalog_)) {
  prepare_for_catalog(catalog_);
  reader_.execute("SET character_set_results = binary");
  session_.execute("SET timestamp = 1900000000.123456, time_zone = '-03:30'");
  schema_.databases.set(database_.name(), list_tables(catalog_, scope_).databases.at(database_.name()));
}

Oracle::~Oracle() { MysqlServer::shared().drop_database(database_); }

const NativeTable& Oracle::table(const std::string& name) const {
  return *schema_.by_name.at(scope_.key({database_.name(), name}));
}

Statement Oracle::statement_for(const std::string& sql) {
  const mysql::Result settings = session_.execute("SELECT @@sql_mode, @@time_zone, @@character_set_connection");
  return {.text = sql,
          .database = database_.name(),
          .sql_mode = bits_of_mode(settings.string(0, 0)),
          .connection_collation = settings.text(0, 2) == "utf16" ? kUtf16GeneralCi : kUtf8mb4GeneralCi,
          .time_zone = settings.string(0, 1),
          .time = kStatementTime,
          .server_version = server_.version,
          .is_mariadb = server_.is_mariadb};
}

Oracle::Values Oracle::read_values(const Schema& schema) {
  Values values;
  for (const auto& [id, table] : schema.by_id) {
    std::vector<ValueFormat> formats;
    std::string list;
    for (const NativeColumn& column : table->columns) {
      formats.push_back(format_of(mysql::type_sql(column.type), column.type.charset));
      list += (list.empty() ? "" : ", ") + select_expression(formats.back().form, mysql::quote_name(column.name));
    }
    const mysql::Result rows =
        reader_.execute(fmt::format("SELECT {} FROM {}", list, mysql::quote_name(table->name.name)));
    for (int i = 0; i < rows.columns(); ++i) {
      std::vector<std::string>& texts = values[{id, table->columns[i].id}];
      Charset* charset = formats[i].form == Form::Text ? &charsets_.named(formats[i].charset) : nullptr;
      std::string buffer;
      for (int row = 0; row < rows.rows(); ++row) {
        texts.emplace_back(rows.is_null(row, i) ? "NULL"
                                                : format_selected(formats[i].form, charset, rows.text(row, i), buffer));
      }
      std::ranges::sort(texts);
    }
  }
  return values;
}

void Oracle::compare_definitions(const SchemaEdit& edit) {
  std::vector<TableName> names;
  for (const auto& [key, name] : list_tables(catalog_, scope_).tables) names.push_back(name);
  std::map<std::string, std::string> shown;
  std::map<std::string, std::string> parsed;
  for (const ShownTable& each : show_tables(catalog_, names, server_).shown) {
    if (each.table) shown[each.name.name] = summary_of(*each.table);
  }
  for (const auto& [id, table] : edit.schema().by_id) parsed[table->name.name] = summary_of(*table);
  for (const auto& [name, summary] : shown) CHECK(parsed[name] == summary);
  CHECK(parsed.size() == shown.size());
  // Both sides above went through the parser, so the types are also compared with the server's own list.
  const mysql::Result columns = catalog_.execute(
      "SELECT table_name, ordinal_position, column_type, collation_name FROM information_schema.columns WHERE "
      "table_schema = database()");
  for (int row = 0; row < columns.rows(); ++row) {
    const NativeTablePtr table = edit.find({database_.name(), columns.string(row, 0)});
    if (!table) continue;
    const NativeType& type = table->columns.at(columns.integer(row, 1) - 1).type;
    CHECK(mysql::type_sql(type) + ' ' + type.collation == columns.string(row, 2) + ' ' + columns.string(row, 3));
  }
}

void Oracle::compare_values(const Values& before, const SchemaEdit& edit) {
  for (const auto& [place, values] : read_values(edit.schema())) {
    const auto [table, column] = place;
    if (edit.notes().rewritten.contains(table) || !edit.schema().by_id.at(table)->shadow_of.empty()) continue;
    const auto old = before.find(place);
    const auto filled = edit.notes().missing_values.find(place);
    const std::string fill = filled == edit.notes().missing_values.end() ? "NULL" : filled->second;
    CAPTURE(edit.schema().by_id.at(table)->column(column)->name);
    if (edit.notes().truncated.contains(table) || edit.notes().born.contains(table)) {
      CHECK(values.empty());
    } else {
      CHECK(values == (old != before.end() ? old->second : std::vector(values.size(), fill)));
    }
  }
}

Oracle::Outcome Oracle::run(const std::string& sql) {
  CAPTURE(sql);
  const Values before = read_values(schema_);
  const Statement statement = statement_for(sql);
  session_.execute(sql);
  SchemaEdit edit(schema_, scope_, ++statements_);
  CHECK(follow_statement({statement, server_}, true, edit) == StatementKind::Definition);
  const bool is_doubted = !edit.notes().needed.empty() || edit.notes().may_have_new_tables;
  if (is_doubted) {
    std::vector<TableName> names;
    for (const auto& [key, name] : edit.notes().needed) names.push_back(name);
    reconcile(show_tables(catalog_, names, server_).shown, edit);
  } else {
    compare_values(before, edit);
  }
  compare_definitions(edit);
  schema_ = edit.schema();
  return is_doubted ? Outcome::Doubted : edit.notes().rewritten.empty() ? Outcome::Followed : Outcome::Rewritten;
}

}  // namespace fanlog::test
