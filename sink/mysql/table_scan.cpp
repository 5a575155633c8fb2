#include "sink/mysql/table_scan.h"

#include <algorithm>

#include "sink/mysql/write/row_store.h"
#include "support/text/text.h"

namespace fanlog::mysql_sink {
namespace {

constexpr size_t kRowsKeptAtOnce = 100;

class TableScan final : public RowScan {
 public:
  TableScan(const TargetOptions& options, std::string name, TableSpec table)
      : session_(options), name_(std::move(name)), table_(std::move(table)) {
    session_.run(
        "set transaction isolation level repeatable read; start transaction with consistent snapshot, read only");
  }

  void run(const std::function<void(const std::vector<Cell>&)>& take) override try {
    mysql::Connection& connection = session_.connection();
    connection.begin_rows(fmt::format("select {} from {}", whole_row_list(table_, {}), quote_name(name_)));
    std::vector<Cell> cells(table_.columns.size());
    std::vector<std::string> buffers(cells.size());
    while (const std::optional<mysql::RowCells> row = connection.next_row()) {
      for (size_t place = 0; place < cells.size(); ++place)
        cells[place] = read_cell(table_.columns[place], (*row)[place], buffers[place]);
      take(cells);
    }
    // The table's lock would otherwise keep DDL waiting for as long as this object lives.
    session_.run("commit");
  } catch (mysql::SqlError& error) {
    // A refused statement keeps its lock too.
    session_.run("rollback");
    if (error.number() == mysql::code::kTableDefinitionChanged || error.is_about_lock()) {
      throw Unavailable("{} was rebuilt or locked during its audit", table_.source_name);
    }
    error.add_context("table " + table_.source_name);
    throw;
  }

 private:
  Session session_;
  std::string name_;
  TableSpec table_;
};

// With `exactly`, the values are compared as bytes. Without, an index can find them.
std::string equal_values(const TableSpec& live, const TableSpec& staged, const std::vector<ColumnId>& ids,
                         bool exactly) {
  std::vector<std::string> conditions{"true"};
  for (const ColumnId id : ids) {
    const ColumnSpec& ours = *staged.column(id);
    const ColumnSpec& theirs = *live.column(id);
    conditions.push_back(exactly ? fmt::format("cast({} as binary) <=> cast({} as binary)", selected_value(ours, "s."),
                                               selected_value(theirs, "t."))
                                 : fmt::format("s.{} <=> t.{}", quote_name(ours.name), quote_name(theirs.name)));
  }
  return join(conditions, " and ");
}

// The columns by which the staging table finds its rows.
std::vector<ColumnId> lookup_columns(const TableSpec& staged) {
  if (!staged.key.empty()) return staged.key;
  std::vector<ColumnId> ids;
  for (const IndexSpec& index : staged.indexes) {
    for (const IndexSpec::Part& part : index.parts) ids.push_back(part.column);
  }
  return ids;
}

}  // namespace

std::unique_ptr<RowScan> open_table_scan(const TargetOptions& options, std::string name, TableSpec table) {
  return std::make_unique<TableScan>(options, std::move(name), std::move(table));
}

void keep_rows_unlike(Session& session, const std::string& name, const BuiltTable& table, sql::ConflictLog& log) {
  const TableSpec& staged = table.staging;
  // This has the live table's names, in the order of the staging table's columns.
  TableSpec live{.key = staged.key};
  std::vector<ColumnId> ids;
  for (const ColumnSpec& column : staged.columns) {
    if (table.live.column(column.id) == nullptr) return;
    live.columns.push_back(*table.live.column(column.id));
    ids.push_back(column.id);
  }
  if (ids.empty()) return;
  const std::vector<std::string> added = read_stored_table(session, name).added_columns(table.live);
  const std::string is_equal = equal_values(live, staged, ids, true);
  const std::string is_found = equal_values(live, staged, lookup_columns(staged), false);
  const std::string old_rows = fmt::format("{} from {} t", whole_row_list(live, added, "t."), quote_name(name));
  const bool has_key = !staged.key.empty();
  const std::string has_successor =
      has_key ? fmt::format("s.{} is not null", quote_name(staged.column(staged.key[0])->name)) : "";
  mysql::Connection& reader = session.side().connection();
  reader.begin_rows(has_key ? fmt::format("select {}, {}, {} left join {} s on {} where not ({})", has_successor,
                                          whole_row_list(staged, {}, "s."), old_rows, quote_name(table.staging_name),
                                          is_found, is_equal)
                            : fmt::format("select {} where not exists (select 1 from {} s where {} and {})", old_rows,
                                          quote_name(table.staging_name), is_found, is_equal));
  sql::LostRows lost = lost_rows_of(live);
  uint64_t bytes = 0;
  uint64_t unkept = 0;
  while (const std::optional<mysql::RowCells> row = reader.next_row()) {
    if (log.is_filled_by(bytes)) {
      ++unkept;
      continue;
    }
    std::string by;
    for (size_t place = 0; has_key && (*row)[0] == "1" && place < ids.size(); ++place) {
      std::string buffer;
      put_cell(by, read_cell(staged.columns[place], (*row)[1 + place], buffer));
    }
    lost.add_deleted(sql::Loss::Load, read_whole_row(live, added, row->last(ids.size() + added.size())), by);
    if (lost.size() == kRowsKeptAtOnce) bytes += log.keep(staged.source_name, lost);
  }
  log.keep(staged.source_name, lost);
  log.count_unkept(unkept);
}

}  // namespace fanlog::mysql_sink
