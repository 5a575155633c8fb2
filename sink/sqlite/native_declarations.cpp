#include "sink/sqlite/native_declarations.h"

#include <map>
#include <set>

#include "sink/sql/ddl/source_defaults.h"
#include "sink/sqlite/postgres_expressions.h"

namespace fanlog::sqlite {

void add_native_declarations(const TableView& view, Layout& layout) {
  std::map<ColumnId, std::string> expressions = sql::expressions_of(*view.definition);
  std::map<std::string, const StoredColumn*> inputs;
  std::set<std::string> taken;
  for (size_t place = 0; place < view.cells.size(); ++place) {
    const Column& column = *view.cells[place].column;
    StoredColumn& stored = layout.columns[place];
    taken.insert(dialect().fold(stored.name));
    const std::optional<Mask>& mask = view.cells[place].mask;
    stored.not_null = column.not_null && (!mask || mask->kind != Mask::Kind::Null);
    // Neither a default nor what is computed from a masked value would be the source's.
    if (mask) continue;
    stored.expression =
        (column.default_kind != DefaultKind::None ? translate_neutral_default(column, stored)
                                                  : translate_default(expressions[column.id], column, stored))
            .value_or("");
    inputs[column.name] = &stored;
  }
  for (const TableView::Kept& kept : view.columns) {
    if (kept.column->sent || kept.mask || inputs.empty()) continue;
    StoredColumn stored = sql::stored_column(dialect(), kept);
    stored.expression = translate_generation(expressions[stored.id], *kept.column, stored, inputs).value_or("");
    const std::string name = dialect().fold(stored.name);
    if (stored.expression.empty() || dialect().reserves_column_name(name) || name.starts_with(sql::kOwnPrefix))
      continue;
    if (taken.insert(name).second) layout.generated.push_back(std::move(stored));
  }
}

}  // namespace fanlog::sqlite
