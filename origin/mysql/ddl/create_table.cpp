#include "origin/mysql/ddl/create_table.h"

#include <algorithm>

#include "support/error.h"

namespace fanlog::mysql_source {
namespace {

// The catalog holds text in three bytes a character at most, and has a question mark for any other character.
void doubt_question_marks(NativeColumn& column) {
  if (!is_among(column.type.charset, "utf8mb4 utf16 utf16le utf32 gb18030")) return;
  const auto has_mark = [](const std::string& text) { return text.find('?') != std::string::npos; };
  if (std::ranges::any_of(column.type.labels, has_mark)) column.type.has_doubtful_labels = true;
  if (!has_mark(column.default_value)) return;
  column.default_kind = DefaultKind::None;
  column.default_value.clear();
}

// It has one for a byte that is no character too.
void doubt_binary_default(NativeColumn& column) {
  if (!is_binary(column.type) || column.default_kind != DefaultKind::Constant) return;
  for (size_t i = 2; i < column.default_value.size(); i += 2) {
    if (column.default_value.compare(i, 2, "3f") != 0 && column.default_value[i] < '8') continue;
    column.default_kind = DefaultKind::None;
    column.default_value.clear();
  }
}

}  // namespace

CreatedTable parse_table_body(Cursor at, TableName name, const std::string& database_collation,
                              const DdlContext& context) {
  Cursor elements = at.group();
  TableOptions options;
  options.parse(at.take_until("partition by"));
  CreatedTable created{.table = {.name = std::move(name),
                                 .engine = options.engine.empty() ? context.server.default_engine : options.engine,
                                 .collation = options.collation.resolve(database_collation, context),
                                 .is_system_versioned = options.is_system_versioned},
                       .is_sequence = options.is_sequence};
  NativeTable& table = created.table;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      created.doubt = error.what();
    }
  };
  KeyClauses keys;
  for (const Cursor& element : elements.split()) {
    attempt([&] {
      if (parse_key(element, keys)) return;
      ColumnClause clause = parse_column(element, table.collation, context, keys);
      clause.column.id = table.next_column_id++;
      table.columns.push_back(std::move(clause.column));
      if (!clause.doubt.empty()) created.doubt = clause.doubt;
    });
  }
  if (table.columns.empty()) throw Error("the table has no column");
  attempt([&] { add_keys(table, std::move(keys)); });
  return created;
}

std::optional<NativeTable> parse_shown_table(const std::string& text, const TableName& name,
                                             const ServerFacts& server) {
  constexpr uint32_t kUtf8mb4GeneralCi = 45;
  const Statement statement{.text = text,
                            .connection_collation = kUtf8mb4GeneralCi,
                            .has_explicit_timestamp_defaults = true,
                            .time_zone = "+00:00",
                            .server_version = server.version,
                            .is_mariadb = server.is_mariadb};
  const std::vector<Token> tokens = tokenize(statement);
  Cursor at(tokens);
  if (!at.accept("create table")) return std::nullopt;
  parse_table_name(at, "");
  CreatedTable created = parse_table_body(at, name, "", {statement, server});
  if (created.is_sequence) return std::nullopt;
  for (NativeColumn& column : created.table.columns) {
    doubt_question_marks(column);
    doubt_binary_default(column);
  }
  return std::move(created.table);
}

}  // namespace fanlog::mysql_source
