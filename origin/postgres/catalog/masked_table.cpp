#include "origin/postgres/catalog/masked_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "origin/postgres/catalog/bodies.h"

namespace fanlog::pg_source::catalog {
namespace {

// Whether a default only draws from a sequence, or calls a function with no arguments, as now() does.
bool holds_no_value(std::string_view expression) {
  if (expression == "CURRENT_DATE" || expression == "CURRENT_TIMESTAMP") return true;
  constexpr std::string_view kNextValue = "nextval('";
  if (expression.starts_with(kNextValue)) {
    return expression.substr(std::min(expression.find('\'', kNextValue.size()), expression.size())) == "'::regclass)";
  }
  return expression.ends_with("()") && expression.find_first_of("(' ") == expression.size() - 2;
}

// Drops the checks, and the indexes with an expression or a predicate, that read a masked column. No target would
// build them, and their literals may be values of that column.
void drop_expressions(Json& body, const std::set<std::string>& masked_needs) {
  for (const char* name : {"constraints", "indexes"}) {
    if (!body.contains(name)) continue;
    std::erase_if(body.at(name).get_ref<Json::array_t&>(), [&](const Json& part) {
      if (part.contains("references") || part.contains("columns")) return false;
      const Json& needs = list(part, "needs");
      return std::any_of(needs.begin(), needs.end(),
                         [&](const Json& need) { return masked_needs.contains(need.get<std::string>()); });
    });
  }
}

}  // namespace

std::string mask_native(const Definition& masked, const std::vector<ColumnId>& columns) {
  Json body = Json::parse(masked.native);
  const Json before = body;
  std::set<std::string> masked_needs;
  for (Json& column : body.at("columns")) {
    const auto id = column.at("id").get<ColumnId>();
    if (std::count(columns.begin(), columns.end(), id) == 0) continue;
    masked_needs.insert(fmt::format("{}.{}", masked.key, id));
    column.erase("missing");
    if (const auto& missing = masked.table->column(id)->missing_value) column["missing"] = *missing;
    if (column.contains("default") && !holds_no_value(column.at("default").value("text", ""))) column.erase("default");
  }
  drop_expressions(body, masked_needs);
  return body == before ? masked.native : body.dump();
}

}  // namespace fanlog::pg_source::catalog
