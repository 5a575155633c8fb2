#include "sink/postgres/ddl/plan/masks.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "scheme/rules/mask.h"

namespace fanlog::ddl {
namespace {

// Takes the next list of names in parentheses from a foreign key's text.
std::vector<std::string> take_column_list(std::string_view& sql) {
  std::vector<std::string> names;
  bool is_quoted = false;
  for (; !sql.empty(); sql.remove_prefix(1)) {
    const char letter = sql.front();
    if (letter == '"' && !(is_quoted && sql.starts_with(R"("")"))) {
      is_quoted = !is_quoted;
    } else if (is_quoted) {
      if (letter == '"') sql.remove_prefix(1);
      if (!names.empty()) names.back().push_back(letter);
    } else if (letter == '(' || letter == ',') {
      names.emplace_back();
    } else if (letter == ')') {
      sql.remove_prefix(1);
      break;
    } else if (letter != ' ' && !names.empty()) {
      names.back().push_back(letter);
    }
  }
  return names;
}

// The mask of each named column, or nothing if the table does not keep one of them.
std::optional<std::vector<std::optional<Mask>>> masks_of(const TableView& view, const std::vector<std::string>& names) {
  std::vector<std::optional<Mask>> masks;
  for (const std::string& name : names) {
    const auto kept = std::find_if(view.columns.begin(), view.columns.end(),
                                   [&](const TableView::Kept& one) { return one.column->name == name; });
    if (kept == view.columns.end()) return std::nullopt;
    masks.push_back(kept->mask);
  }
  return masks;
}

bool keeps_values_apart(const std::optional<Mask>& mask) {
  return !mask || mask->kind == Mask::Kind::Hashed || (mask->is_for_unfit && mask->kind != Mask::Kind::Value);
}

// Returns the key of the domain that is the type of a column or the base of another domain, or an empty text.
std::string domain_in(const Draft& draft, const Json& json, std::string_view type) {
  if (type.ends_with("[]")) return "";
  for (const std::string& need : texts(json, "needs")) {
    const SourceObject* needed = draft.source.find(definition_key(need));
    if (needed != nullptr && text(*needed->json, "kind") == "domain") return definition_key(need);
  }
  return "";
}

// A column's definition does not tell the limits of its domain, so the rules could not check the value against them.
void widen_for_fixed_value(const TableView::Kept& kept, Field& field) {
  static const std::map<ValueKind, std::string_view> widest = {{ValueKind::Integer, "bigint"},
                                                               {ValueKind::Decimal, "numeric"},
                                                               {ValueKind::Text, "text"},
                                                               {ValueKind::Time, "time without time zone"},
                                                               {ValueKind::Timestamp, "timestamp without time zone"},
                                                               {ValueKind::UtcTimestamp, "timestamp with time zone"}};
  Column base = *kept.column;
  if (!kept.mask || kept.mask->kind != Mask::Kind::Value || !widest.contains(base.kind)) return;
  base.details = details_of_postgres_type(field.type, base.kind);
  if (holds_as_spelt(base, kept.mask->value)) return;
  field.type = widest.at(base.kind);
  field.type_id += " widened";
}

}  // namespace

void unwrap_domain(const Draft& draft, const Json& column, const TableView::Kept& kept, Field& field) {
  std::string key = domain_in(draft, column, field.type);
  if (key.empty()) return;
  while (!key.empty()) {
    const Json& domain = draft.source.json_of(key);
    const std::string base = rewrite_names(text(domain, "text"), draft.names.paths_in(key));
    constexpr std::string_view kCollate = " COLLATE ";
    const size_t collate = base.find(kCollate);
    if (collate != std::string::npos && field.collation.empty())
      field.collation = base.substr(collate + kCollate.size());
    field.type = base.substr(0, collate);
    field.type_id += " unwrapped";
    key = domain_in(draft, domain, field.type);
  }
  widen_for_fixed_value(kept, field);
}

bool index_survives_masks(const Draft& draft, const std::string& key, const Json& index) {
  if (!draft.names.needs_masked_column(texts(index, "needs"))) return true;
  if (!index.contains("columns")) return false;
  // A constraint that is not unique is an exclusion constraint.
  if (!flag(index, "unique")) return !index.contains("constraint");
  const Json& columns = list(index, "columns");
  return std::all_of(columns.begin(), columns.end(), [&](const Json& id) {
    const TableView::Kept* kept = draft.names.kept_column(key, id.get<uint64_t>());
    return kept != nullptr && keeps_values_apart(kept->mask);
  });
}

bool constraint_survives_masks(const Draft& draft, const std::string& key, const Json& constraint) {
  if (!draft.names.needs_masked_column(texts(constraint, "needs"))) return true;
  const TableView* referenced = draft.names.view_of(text(constraint, "references"));
  if (referenced == nullptr) return false;
  const std::string definition = text(constraint, "text");
  std::string_view sql = definition;
  const auto ours = masks_of(*draft.names.view_of(key), take_column_list(sql));
  const auto theirs = masks_of(*referenced, take_column_list(sql));
  return ours && ours == theirs && std::all_of(ours->begin(), ours->end(), keeps_values_apart);
}

}  // namespace fanlog::ddl
