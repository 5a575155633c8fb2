#include "sink/sql/ddl/layout.h"

#include <algorithm>
#include <set>

#include "sink/target/stored_form.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::sql {
namespace {

void tell_names_apart(const Dialect& dialect, std::vector<StoredColumn>& columns) {
  std::set<std::string> taken;
  std::vector<StoredColumn*> clashing;
  for (StoredColumn& column : columns) {
    const std::string name = dialect.fold_column(column.name);
    const bool is_reserved = dialect.reserves_column_name(name) || name.starts_with(kOwnPrefix);
    if (!taken.insert(name).second || is_reserved) clashing.push_back(&column);
  }
  for (StoredColumn* column : clashing) {
    do {
      column->name += '_' + std::to_string(column->id);
    } while (!taken.insert(dialect.fold_column(column->name)).second);
  }
}

std::vector<StoredForm<ValueKind>> forms_of(const Layout& layout) {
  std::vector<StoredForm<ValueKind>> forms;
  forms.reserve(layout.columns.size());
  for (const StoredColumn& column : layout.columns) forms.push_back({column.id, column.kind, column.text_form});
  return forms;
}

// A rounded number has lost digits, and a number without a scale the zeros at its end.
bool loses_what_is_wanted(const StoredColumn& before, const StoredColumn& after) {
  if (before.form == ColumnForm::Real) return after.form != ColumnForm::Real;
  return before.kind == ValueKind::Decimal && before.form != ColumnForm::Exact && !before.scale &&
         after.form == ColumnForm::Exact;
}

}  // namespace

const StoredColumn* Layout::column(ColumnId id) const {
  const auto found =
      std::find_if(columns.begin(), columns.end(), [&](const StoredColumn& one) { return one.id == id; });
  return found == columns.end() ? nullptr : &*found;
}

std::string Layout::names(const std::vector<ColumnId>& ids) const {
  std::vector<std::string> quoted;
  for (const ColumnId id : ids) {
    const StoredColumn* found = column(id);
    FANLOG_ASSERT(found != nullptr);
    quoted.push_back(quote_name(found->name));
  }
  return join(quoted, ", ");
}

std::vector<ColumnId> Layout::ids() const {
  std::vector<ColumnId> result;
  result.reserve(columns.size());
  for (const StoredColumn& each : columns) result.push_back(each.id);
  return result;
}

std::string table_name(const TableView& view) {
  const TableName& name = view.name;
  return name.schema == view.definition->dialect.default_schema ? name.name : name.schema + '_' + name.name;
}

StoredColumn stored_column(const Dialect& dialect, const TableView::Kept& kept) {
  const Column& column = *kept.column;
  StoredColumn stored{column.id, kept.name, column.kind, column.text_form, dialect.column_form(column, kept.form)};
  if (stored.form != ColumnForm::Native) return stored;
  stored.element = column.details.element;
  if (column.kind != ValueKind::Decimal) return stored;
  stored.precision = column.details.precision.value_or(0);
  stored.scale = column.details.scale;
  return stored;
}

Layout layout_of(const Dialect& dialect, const TableView& view) {
  Layout layout{table_name(view)};
  for (const TableView::Kept& cell : view.cells) layout.columns.push_back(stored_column(dialect, cell));
  tell_names_apart(dialect, layout.columns);
  for (const size_t index : view.key) layout.key.push_back(view.cells[index].column->id);
  return layout;
}

Layout declared_layout(const Dialect& dialect, const TableView& view) {
  Layout layout = layout_of(dialect, view);
  if (view.has_native_declarations) dialect.add_declarations(view, layout);
  return layout;
}

bool has_same_form(const StoredColumn& one, const StoredColumn& other) {
  return one.form == other.form && one.scale == other.scale && one.element == other.element;
}

bool store_alike(const Dialect& dialect, const Layout& one, const Layout& other) {
  const auto has_a_match = [&](const StoredColumn& column) {
    const StoredColumn* match = other.column(column.id);
    return match != nullptr && has_same_form(*match, column) &&
           dialect.column_type(*match) == dialect.column_type(column);
  };
  return one.columns.size() == other.columns.size() && std::all_of(one.columns.begin(), one.columns.end(), has_a_match);
}

bool declare_alike(const Dialect& dialect, const Layout& one, const Layout& other) {
  const auto is_alike = [&](const StoredColumn& column) {
    const StoredColumn& match = *other.column(column.id);
    return match.not_null == column.not_null && match.expression == column.expression;
  };
  return store_alike(dialect, one, other) && one.generated == other.generated &&
         std::ranges::all_of(one.columns, is_alike);
}

bool outdates_rows(const Layout& before, const Layout& after) {
  const auto is_lossy = [&](const StoredColumn& column) {
    const StoredColumn* successor = column.form == ColumnForm::Exact ? nullptr : after.column(column.id);
    return successor != nullptr && loses_what_is_wanted(column, *successor);
  };
  return outdates_values(forms_of(before), forms_of(after)) || std::ranges::any_of(before.columns, is_lossy);
}

Layout arranged_for(const Dialect& dialect, const TableView& view, const Layout& stored) {
  Layout result = layout_of(dialect, view);
  if (!store_alike(dialect, result, stored) || result.key != stored.key) {
    throw Error(Remedy("Load it again with `fanlog reload`"), "its stored columns or key are out of date");
  }
  result.name = stored.name;
  result.generated = stored.generated;
  for (StoredColumn& column : result.columns) column.name = stored.column(column.id)->name;
  return result;
}

}  // namespace fanlog::sql
