#include "origin/mysql/snapshot/selection.h"

#include "origin/mysql/catalog/catalog_keeper.h"
#include "origin/mysql/values/selected.h"
#include "support/text/text.h"

namespace fanlog::mysql_source {

// A key may hold a date that is in no calendar, and a range must be able to begin there.
void prepare_to_select(mysql::Connection& connection) {
  connection.execute(R"(
    set character_set_results = binary, sql_mode = 'ALLOW_INVALID_DATES', lock_wait_timeout = 1;
    set session transaction isolation level repeatable read, read only)");
}

std::string sql_name(const Table& table) { return mysql::quote_name(table.name.schema, table.name.name); }

TableFacts read_table_facts(mysql::Connection& connection, const Table& table) {
  const mysql::Result found = connection.execute(
      fmt::format("select engine, coalesce(table_rows, 0), coalesce(data_length, 0) from information_schema.tables "
                  "where table_schema = {} and table_name = {}",
                  mysql::quote_text(table.name.schema), mysql::quote_text(table.name.name)));
  if (found.rows() == 0 || found.is_null(0, 0)) return {};
  return {.has_snapshots = found.text(0, 0) == "InnoDB",
          .rows = static_cast<uint64_t>(found.integer(0, 1)),
          .bytes = static_cast<uint64_t>(found.integer(0, 2))};
}

Selection::Selection(const Definition& definition, Charsets& charsets) {
  const std::vector<ValueFormat> formats = formats_of(definition);
  for (const Column& column : definition.table->columns) {
    if (!column.sent) continue;
    const ValueFormat& format = formats.at(columns_.size());
    columns_.push_back({.column = &column,
                        .expression = select_expression(format.form, mysql::quote_name(column.name)),
                        .form = format.form,
                        .charset = format.form == Form::Text ? &charsets.named(format.charset) : nullptr});
  }
  cells_.resize(columns_.size());
}

std::string Selection::list() const {
  std::vector<std::string> expressions;
  for (const Selected& selected : columns_) expressions.push_back(selected.expression);
  return join(expressions, ", ");
}

const std::vector<Cell>& Selection::cells_of(mysql::RowCells row) {
  size_t i = 0;
  try {
    for (; i < columns_.size(); ++i) {
      Selected& selected = columns_[i];
      cells_[i] = row[i] ? Cell::value(format_selected(selected.form, selected.charset, *row[i], selected.buffer))
                         : Cell::null();
    }
  } catch (UnreadableValue& unreadable) {
    unreadable.add_context("column " + columns_[i].column->name);
    throw;
  }
  return cells_;
}

}  // namespace fanlog::mysql_source
