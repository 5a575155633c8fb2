#include "sink/postgres/table_scan.h"

#include <algorithm>
#include <map>

#include "sink/postgres/ddl/definitions/neutral_definition.h"
#include "sink/postgres/write/table_writer.h"
#include "support/postgres/connection.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr size_t kBytesPerFetch = size_t{1} << 20U;
constexpr size_t kMostRowsPerFetch = 4096;

class TableScan final : public RowScan {
 public:
  TableScan(const TargetOptions& options, const TableView& view)
      : connection_(options.url, {.application_name = kScanApplication, .interrupted = options.interrupted}),
        name_(ddl::name_on_target(view)),
        has_generated_(ddl::is_native(*view.definition)) {
    for (const TableView::Kept& cell : view.cells) columns_.push_back(quote_name(cell.name));
    first_generated_ = columns_.size();
    connection_.execute("begin isolation level repeatable read, read only; select");
  }

  void run(const std::function<void(const std::vector<Cell>&)>& take) override {
    try {
      connection_.execute(fmt::format("declare scan no scroll cursor for select {} from only {}", join(columns_, ", "),
                                      quote_name(name_.schema, name_.name)));
      require_same_storage();
      fetch_all(take);
      connection_.execute("commit");
    } catch (const SqlError& error) {
      throw Error("cannot read table {} on the target: {}", name_.text(), error.what());
    }
  }

  bool add_generated(const std::vector<std::string>& columns) override {
    if (!has_generated_) return false;
    for (const std::string& column : columns) columns_.push_back(quote_name(column));
    return true;
  }

  std::vector<Cell> generate(std::span<const Cell> cells) override {
    if (generator_.empty()) generator_ = generator_sql();
    Parameters row;
    for (const Cell cell : cells) row.push_back(cell.is_null() ? Parameter() : Parameter(std::string(cell.bytes)));
    generated_ = connection_.execute_prepared(generator_, row);
    std::vector<Cell> values;
    values.reserve(static_cast<size_t>(generated_.columns()));
    for (int column = 0; column < generated_.columns(); ++column)
      values.push_back(generated_.is_null(0, column) ? Cell::null() : Cell::value(generated_.text(0, column)));
    return values;
  }

 private:
  // Evaluates the target's own expressions, under its own collations. A column that has lost its expression is NULL.
  std::string generator_sql() {
    enum { kName, kType, kCollation, kExpression };
    const Result found = connection_.execute(R"(
      select attname, format_type(atttypid, atttypmod), ' collate ' || nullif(attcollation, 0)::regcollation,
             coalesce(pg_get_expr(adbin, adrelid), 'null')
      from pg_attribute left join pg_attrdef on adrelid = attrelid and adnum = attnum and attgenerated <> ''
      where attrelid = $1::regclass and attnum > 0 and not attisdropped)",
                                             {quote_name(name_.schema, name_.name)});
    std::map<std::string, int> rows;
    for (int row = 0; row < found.rows(); ++row) rows[quote_name(found.text(row, kName))] = row;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    for (const std::string& column : columns_) {
      if (!rows.contains(column)) throw Error("table {} on the target has no column {}", name_.text(), column);
      const int row = rows[column];
      if (inputs.size() < first_generated_) {
        inputs.push_back(fmt::format("${}::{}{} as {}", inputs.size() + 1, found.text(row, kType),
                                     found.text(row, kCollation), column));
      } else {
        outputs.push_back(fmt::format("({})::{}", found.text(row, kExpression), found.text(row, kType)));
      }
    }
    return fmt::format("select {} from (select {}) as t", join(outputs, ", "), join(inputs, ", "));
  }

  // TRUNCATE and rewrites hide their table's rows from older snapshots. pg_class is read as of the snapshot, whereas
  // the two functions tell the present.
  void require_same_storage() {
    const Result same = connection_.execute(
        R"(select from pg_class c join pg_namespace n on n.oid = relnamespace
           where nspname = $1 and relname = $2 and c.oid = to_regclass($3)
             and relfilenode = pg_relation_filenode(c.oid))",
        {name_.schema, name_.name, quote_name(name_.schema, name_.name)});
    if (same.rows() > 0) return;
    throw Unavailable("table {} was emptied or rewritten on the target before it could be read; try again",
                      name_.text());
  }

  // Fetches grow as far as the rows turn out to be small.
  void fetch_all(const std::function<void(const std::vector<Cell>&)>& take) {
    std::vector<Cell> cells(columns_.size());
    for (size_t count = 1;;) {
      const Result rows = connection_.execute(fmt::format("fetch {} from scan", count));
      if (rows.rows() == 0) return;
      size_t bytes = 1;
      for (int row = 0; row < rows.rows(); ++row) {
        int column = 0;
        for (Cell& cell : cells) {
          cell = rows.is_null(row, column) ? Cell::null() : Cell::value(rows.text(row, column));
          bytes += cell.bytes.size();
          ++column;
        }
        take(cells);
      }
      count = std::clamp(count * kBytesPerFetch / bytes, size_t{1}, std::min(4 * count, kMostRowsPerFetch));
    }
  }

  Connection connection_;
  TableName name_;
  bool has_generated_;
  // The view's cells, and then the generated columns.
  std::vector<std::string> columns_;
  size_t first_generated_ = 0;
  std::string generator_;
  Result generated_{nullptr};
};

}  // namespace

std::unique_ptr<RowScan> open_table_scan(const TargetOptions& options, const TableView& view) {
  return std::make_unique<TableScan>(options, view);
}

}  // namespace fanlog::pg
