#include "sink/sqlite/native_declarations.h"

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "sink/sqlite/postgres_expressions.h"

namespace fanlog::sqlite {
namespace {

// Returns the expression of each column's default or generation. The neutral definitions have none.
std::map<ColumnId, std::string> expressions_of(const Definition& definition) {
  std::map<ColumnId, std::string> expressions;
  if (definition.dialect.kind != SourceKind::Postgres) return expressions;
  const nlohmann::json body = nlohmann::json::parse(definition.native, nullptr, false);
  if (!body.contains("columns")) return expressions;
  const nlohmann::json::json_pointer text("/default/text");
  for (const nlohmann::json& column : body.at("columns")) {
    if (!column.contains(text) || !column.at(text).is_string()) continue;
    expressions[ColumnId(column.at("id").get<uint32_t>())] = column.at(text).get<std::string>();
  }
  return expressions;
}

}  // namespace

void add_native_declarations(const TableView& view, Layout& layout) {
  std::map<ColumnId, std::string> expressions = expressions_of(*view.definition);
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
    stored.expression = translate_default(expressions[column.id], column, stored).value_or("");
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
