#include "origin/postgres/writes/row_statements.h"

#include <vector>

#include "origin/postgres/writes/binary_array.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

// Lists the values of `count` parameters as c0, c1 and so on. In a select list, unnest streams them.
std::string unnested(size_t count) {
  std::vector<std::string> columns;
  columns.reserve(count);
  for (size_t i = 0; i < count; ++i) columns.push_back(fmt::format("pg_catalog.unnest(${}::text[]) as c{}", i + 1, i));
  return join(columns, ", ");
}

}  // namespace

RowStatements::RowStatements(std::string name, const pg::Result& columns) : name_(std::move(name)) {
  for (int row = 0; row < columns.rows(); ++row) {
    fields_[static_cast<uint64_t>(columns.integer(row))] = {columns.string(row, 1), columns.string(row, 2),
                                                            columns.string(row, 3), columns.string(row, 4),
                                                            columns.string(row, 5)};
  }
  if (columns.rows() > 0) quiet_column_ = columns.string(0, 1);
}

const RowStatements::Field& RowStatements::field(const Table& table, ColumnId id) const {
  const Column& column = *table.column(id);
  const auto found = fields_.find(column.source_id);
  if (found == fields_.end()) throw WriteDelayed("{} has just lost its column {}", table.name.text(), column.name);
  return found->second;
}

std::string RowStatements::matches_key(const Table& table, std::span<const ColumnId> key) const {
  std::vector<std::string> conditions;
  for (size_t i = 0; i < key.size(); ++i) {
    const Field& part = field(table, key[i]);
    conditions.push_back(
        fmt::format("s.{0}::{1} {2} v.c{3}::{1}{4}", part.name, part.base_type, part.equals, i, part.collation));
  }
  return join(conditions, " and ");
}

std::string RowStatements::read(const RowsToRead& wanted, std::chrono::milliseconds time_limit) const {
  std::string columns = "true";
  for (const ColumnId id : wanted.columns) columns += ", s." + field(wanted.table, id).name;
  const std::string in_time =
      fmt::format("where n = 1 or pg_catalog.clock_timestamp() < pg_catalog.statement_timestamp() + interval '{} ms'",
                  time_limit.count());
  // A lateral subquery with a limit leaves the planner only a look-up for each key in turn.
  return fmt::format(
      "select found.* from (select * from (select {}, pg_catalog.generate_series(1, pg_catalog.cardinality($1)) as n) "
      "as given {} offset 0) as v left join lateral (select {} from only {} as s where {} limit 1 {}) as found on true",
      unnested(wanted.key_columns.size()), wanted.locks ? in_time : "", columns, name_,
      matches_key(wanted.table, wanted.key_columns), wanted.locks ? "for no key update" : "");
}

std::string RowStatements::write(const RowsToWrite& change) const {
  const size_t keys = change.operation == Operation::Insert ? 0 : change.table.key.size();
  const std::string given = fmt::format("(select {}) as v", unnested(keys + change.columns.size()));
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (const ColumnId id : change.columns) {
    const Field& column = field(change.table, id);
    const std::string value = fmt::format("v.c{}::{}", keys + names.size(), column.base_type);
    values.push_back(change.operation == Operation::Insert ? value : column.name + " = " + value);
    names.push_back(column.name);
  }
  if (change.operation == Operation::Insert) {
    return fmt::format("insert into {} ({}) overriding system value select {} from {}", name_, join(names, ", "),
                       join(values, ", "), given);
  }
  if (values.empty()) values.push_back(fmt::format("{0} = t.{0}", quiet_column_));
  // A join by the key could be planned as a pass over the whole index while the table is small, and that plan be kept
  // while it grows. The rows are locked, so their addresses hold.
  const std::string located =
      fmt::format("(select v.*, (select s.ctid from only {} as s where {} limit 1) as address from {} offset 0) as v",
                  name_, matches_key(change.table, change.table.key), given);
  return change.operation == Operation::Delete
             ? fmt::format("delete from only {} as t using {} where t.ctid = v.address", name_, located)
             : fmt::format("update only {} as t set {} from {} where t.ctid = v.address", name_, join(values, ", "),
                           located);
}

std::string RowStatements::compare(const Table& table, const Column& column) const {
  return fmt::format("select $1::text::{0}, $2::text::{0}", field(table, column.id).stored_type);
}

void add_arrays(pg::Parameters& parameters, std::span<const Row> rows, size_t width) {
  std::vector<BinaryArray> arrays(width, BinaryArray(BinaryArray::Of::Text, rows.size()));
  for (const Row row : rows) {
    ByteReader reader(row);
    for (BinaryArray& array : arrays) array.add(take_cell(reader));
  }
  for (BinaryArray& array : arrays) parameters.push_back(array.take());
}

}  // namespace fanlog::pg_source
