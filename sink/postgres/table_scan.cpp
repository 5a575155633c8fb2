#include "sink/postgres/table_scan.h"

#include <algorithm>

#include "sink/postgres/table_writer.h"
#include "support/postgres.h"
#include "support/text.h"

namespace fanlog::pg {
namespace {

constexpr size_t kBytesPerFetch = size_t{1} << 20U;
constexpr size_t kMostRowsPerFetch = 4096;

class TableScan final : public RowScan {
 public:
  TableScan(const TargetOptions& options, const TableView& view)
      : connection_(options.url, {.application_name = kScanApplication, .interrupted = options.interrupted}),
        name_(view.name) {
    for (const TableView::Kept& cell : view.cells) columns_.push_back(quote_name(cell.name));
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

 private:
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
  std::vector<std::string> columns_;
};

}  // namespace

std::unique_ptr<RowScan> open_table_scan(const TargetOptions& options, const TableView& view) {
  return std::make_unique<TableScan>(options, view);
}

}  // namespace fanlog::pg
