#include "sink/sqlite/unfit_value.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "scheme/rules/unfit.h"
#include "sink/sqlite/native_forms.h"
#include "sink/sqlite/values.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

constexpr size_t kMostShownColumns = 8;

std::string shown_value(Cell cell) {
  if (cell.is_null()) return "NULL";
  if (is_foreign_value(cell)) return "?";
  return abridged(cell.bytes);
}

std::string limit_of(const StoredColumn& column) {
  if (column.form == ColumnForm::Real) return "which is beyond the range of SQLite's numbers";
  if (column.kind == ValueKind::Decimal) {
    return fmt::format("and SQLite's numbers would round it, as they hold {} digits", kMostDecimalDigits);
  }
  return column.kind == ValueKind::Time ? "which is no time of day" : "and SQLite's dates run from the year 1 to 9999";
}

// TOML reads JSON's strings.
std::string toml_key(const std::string& name) {
  return nlohmann::json(name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

UnfitValue::UnfitValue(const StoredColumn& column, std::string_view text)
    : Error("column {} has {}, {}", column.name, shown_value(Cell::value(text)), limit_of(column)),
      column_(column.id),
      can_be_rounded_(column.kind == ValueKind::Decimal && column.form != ColumnForm::Real) {}

// The remedy needs the reload, because a halted sink never reaches a later activation but looks ahead for reloads.
void UnfitValue::advise(const TableView& view, const std::string& sink) const {
  const Table& source = view.table();
  const bool offers_real = can_be_rounded_ && std::count(source.key.begin(), source.key.end(), column_) == 0;
  throw Error(
      Remedy("Under [sink.{0}.table.{1}], write sqlite_types = {{ {2} = \"exact\" }} to keep it as text{3}. Then "
             "run `fanlog activate` and `fanlog reload {0} --table {4}`",
             sink, toml_key(source.name.text()), toml_key(source.column(column_)->name),
             offers_real ? ", or \"real\" to have it rounded" : "", source.name.text()),
      "{}", cause());
}

std::string describe_row(const Layout& layout, const std::vector<Cell>& cells) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (size_t place = 0; place < cells.size() && names.size() < kMostShownColumns; ++place) {
    const StoredColumn& column = layout.columns[place];
    if (!layout.key.empty() && std::count(layout.key.begin(), layout.key.end(), column.id) == 0) continue;
    names.push_back(column.name);
    values.push_back(shown_value(cells[place]));
  }
  return fmt::format("row ({})=({})", join(names, ", "), join(values, ", "));
}

}  // namespace fanlog::sqlite
