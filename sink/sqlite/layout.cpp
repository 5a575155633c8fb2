#include "sink/sqlite/layout.h"

#include <algorithm>
#include <set>

#include "scheme/rules/ascii.h"
#include "sink/sqlite/values.h"
#include "support/error.h"
#include "support/text.h"

namespace fanlog::sqlite {
namespace {

// A table without a key needs one name for its rowid that no column hides.
bool is_reserved(const std::string& folded_name) {
  return folded_name == "_rowid_" || folded_name.starts_with(kOwnPrefix);
}

void tell_names_apart(std::vector<StoredColumn>& columns) {
  std::set<std::string> taken;
  std::vector<StoredColumn*> clashing;
  for (StoredColumn& column : columns) {
    const std::string name = folded(column.name);
    if (!taken.insert(name).second || is_reserved(name)) clashing.push_back(&column);
  }
  for (StoredColumn* column : clashing) {
    do {
      column->name += '_' + std::to_string(column->id);
    } while (!taken.insert(folded(column->name)).second);
  }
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

bool Layout::stores_like(const Layout& other) const {
  return columns.size() == other.columns.size() && std::all_of(columns.begin(), columns.end(), [&](const auto& mine) {
           const StoredColumn* theirs = other.column(mine.id);
           return theirs != nullptr && declared_type(theirs->kind) == declared_type(mine.kind);
         });
}

Layout layout_of(const TableView& view) {
  Layout layout{table_name(view.name)};
  for (const TableView::Kept& cell : view.cells) {
    layout.columns.push_back({cell.column->id, cell.name, cell.column->kind, cell.column->text_form});
  }
  tell_names_apart(layout.columns);
  for (const size_t index : view.key) layout.key.push_back(view.cells[index].column->id);
  return layout;
}

std::string definition_of(const StoredColumn& column) {
  const std::string_view type = declared_type(column.kind);
  return quote_name(column.name) + (type.empty() ? "" : " ") + std::string(type);
}

std::string table_name(const TableName& name) {
  return name.schema == "public" ? name.name : name.schema + '_' + name.name;
}

std::string folded(std::string_view name) { return ascii::lower(name); }

}  // namespace fanlog::sqlite
