#include "sink/sqlite/table_scan.h"

#include <utility>

#include "sink/sql/on_table.h"
#include "sink/sqlite/database.h"
#include "sink/sqlite/dialect.h"
#include "sink/sqlite/values.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

class TableScan final : public RowScan {
 public:
  TableScan(const std::string& path, TableView view, std::function<bool()> interrupted)
      : database_(path, Database::Mode::Existing, std::move(interrupted)), view_(std::move(view)) {
    // The first read fixes what a transaction sees.
    database_.execute("PRAGMA query_only = ON; BEGIN; SELECT 1 FROM sqlite_schema LIMIT 1");
  }

  void run(const std::function<void(const std::vector<Cell>&)>& take) override {
    const Layout layout = sql::layout_of(dialect(), view_);
    const std::string query = fmt::format(
        "SELECT {} FROM {}", layout.columns.empty() ? "1" : layout.names(layout.ids()), quote_name(layout.name));
    Statement rows = sql::on_table(view_, [&] { return Statement(database_, query); });
    std::vector<std::string> buffers(layout.columns.size());
    std::vector<Cell> cells(layout.columns.size());
    while (rows.next()) {
      for (size_t place = 0; place < cells.size(); ++place) {
        cells[place] = read_cell(layout.columns[place], rows.value(static_cast<int>(place)), buffers[place]);
      }
      take(cells);
    }
    database_.execute("COMMIT");
  }

 private:
  Database database_;
  TableView view_;
};

}  // namespace

std::unique_ptr<RowScan> open_table_scan(const std::string& path, const TableView& view,
                                         std::function<bool()> interrupted) {
  return std::make_unique<TableScan>(path, view, std::move(interrupted));
}

}  // namespace fanlog::sqlite
