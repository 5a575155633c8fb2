#include "sink/postgres/ddl/plan/feasibility.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>

#include "sink/postgres/ddl/object.h"

namespace fanlog::ddl {

bool Feasibility::is_possible(const std::string& need) {
  // A need counts as possible while it is being worked out. That ends a cycle, and lets the other needs decide.
  const auto [entry, is_new] = possible_.emplace(need, true);
  if (is_new) entry->second = work_out_possible(need);
  return entry->second;
}

bool Feasibility::all_possible(const std::vector<std::string>& needs) {
  return std::all_of(needs.begin(), needs.end(), [this](const std::string& need) { return is_possible(need); });
}

bool Feasibility::can_compute(const std::vector<std::string>& needs) {
  return all_possible(needs) && !names_.needs_masked_column(needs);
}

bool Feasibility::work_out_possible(const std::string& need) {
  const std::string key = definition_key(need);
  const SourceObject* object = source_objects_.find(key);
  if (object == nullptr) return false;
  const Json& json = *object->json;
  const std::string kind = text(json, "kind");
  if (kind == "table" && need == key) {
    if (flag(json, "extension")) return names_.view_of(key) != nullptr && all_possible(texts(json, "needs"));
    const Json& columns = list(json, "partitioning_columns");
    return names_.view_of(key) != nullptr && std::all_of(columns.begin(), columns.end(), [&](const Json& id) {
             // A masked value may lie outside its partition's bounds.
             const TableView::Kept* kept = names_.kept_column(key, id.get<uint64_t>());
             return kept != nullptr && !kept->mask;
           });
  }
  if (kind == "table") {
    const uint64_t id = std::stoull(need.substr(key.size() + 1));
    const TableView::Kept* kept = names_.kept_column(key, id);
    if (kept == nullptr || !is_possible(key)) return false;
    if (kept->column->sent) return true;
    const Json& columns = list(json, "columns");
    const Json& column =
        *std::find_if(columns.begin(), columns.end(), [id](const Json& c) { return c.at("id") == id; });
    return can_compute(texts(column, "needs")) && can_compute(texts(column.at("default"), "needs"));
  }
  if (need != key) return is_possible(key);
  const std::vector<std::string> needs = texts(json, "needs");
  if (kind == "sequence") {
    if (!flag(json, "identity")) return true;
    const TableView::Kept* kept = names_.kept_column(text(json, "table"), json.value("column", uint64_t{0}));
    return all_possible(needs) && (kept == nullptr || !is_nulled(*kept));
  }
  if ((kind == "view" || kind == "materialized view") && names_.names_renamed_relation(needs)) return false;
  if (kind == "operator" && names_.renames_schema(text(json, "schema"))) return false;
  return all_possible(needs);
}

bool Feasibility::fits_parent(const std::string& key, const std::string& parent, bool exactly) {
  if (!is_possible(parent)) return false;
  const auto names_of = [this](const std::string& table) {
    std::set<std::tuple<std::string, std::string, std::optional<Mask::Kind>>> names;
    for (const TableView::Kept& kept : names_.view_of(table)->columns) {
      names.emplace(kept.column->name, kept.name, kept.mask ? std::optional(kept.mask->kind) : std::nullopt);
    }
    return names;
  };
  const auto ours = names_of(key);
  const auto theirs = names_of(parent);
  return exactly ? ours == theirs : std::includes(ours.begin(), ours.end(), theirs.begin(), theirs.end());
}

bool Feasibility::is_whole(const std::string& key) {
  const auto [entry, is_new] = whole_.emplace(key, false);
  if (!is_new || !is_possible(key) || names_.view_of(key)->filter) return entry->second;
  const std::vector<std::string> partitions = source_objects_.partitions_of(key);
  entry->second = std::all_of(partitions.begin(), partitions.end(), [&](const std::string& partition) {
    return is_whole(partition) && fits_parent(partition, key, true);
  });
  return entry->second;
}

}  // namespace fanlog::ddl
