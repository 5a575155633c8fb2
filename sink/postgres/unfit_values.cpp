#include "sink/postgres/unfit_values.h"

#include "scheme/rules/unfit.h"
#include "sink/postgres/ddl/definitions/neutral_definition.h"
#include "sink/target/row_text.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

// Returns for each cell whether it has to be looked at, or nothing if none has.
std::vector<bool> narrow_cells(const TableView& view) {
  std::vector<bool> is_narrow;
  if (ddl::is_native(*view.definition)) return is_narrow;
  for (size_t place = 0; place < view.cells.size(); ++place) {
    if (!ddl::refuses_unfit(view.cells[place])) continue;
    is_narrow.resize(place + 1);
    is_narrow[place] = true;
  }
  return is_narrow;
}

void require_fit_row(const TableView& view, const std::vector<bool>& is_narrow, Row row, const std::string& sink) {
  ByteReader reader(row);
  for (size_t place = 0; place < is_narrow.size() && !reader.done(); ++place) {
    const Cell cell = take_cell(reader);
    const Column& column = *view.cells[place].column;
    if (!is_narrow[place] || cell.state != Cell::State::Value || !ddl::cannot_hold(column.kind, cell.bytes)) continue;
    throw Error(remedy_for_unfit(unfit_column(view.table(), column), sink),
                "column {} has {}, which PostgreSQL cannot hold", column.name, abridged(cell.bytes));
  }
}

}  // namespace

std::map<ColumnId, size_t> narrow_columns(const TableView& view) {
  std::map<ColumnId, size_t> columns;
  const std::vector<bool> is_narrow = narrow_cells(view);
  for (size_t place = 0; place < is_narrow.size(); ++place) {
    if (is_narrow[place]) columns[view.cells[place].column->id] = 0;
  }
  return columns;
}

void require_fit_rows(const TableView& view, std::span<const Row> rows, const std::string& sink) {
  const std::vector<bool> is_narrow = narrow_cells(view);
  if (is_narrow.empty()) return;
  for (const Row row : rows) {
    try {
      require_fit_row(view, is_narrow, row, sink);
    } catch (Error& unfit) {
      unfit.add_context(fmt::format("table {}: row {}", view.table().name.text(), printable(describe_key(view, row))));
      throw;
    }
  }
}

void require_fit_changes(const TableView& view, std::span<const Change> changes, const std::string& sink) {
  const std::vector<bool> is_narrow = narrow_cells(view);
  if (is_narrow.empty()) return;
  for (const Change& change : changes) require_fit_row(view, is_narrow, change.after, sink);
}

}  // namespace fanlog::pg
