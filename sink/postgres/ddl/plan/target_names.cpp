#include "sink/postgres/ddl/plan/target_names.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sink/postgres/ddl/definitions/neutral_definition.h"
#include "sink/postgres/ddl/object.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

std::string shortened(std::string name) {
  if (name.size() <= kLongestName) return name;
  // The end tells a table's indexes apart, so the cut is in the middle, between characters.
  const auto boundary = [&name](size_t at, int step) {
    while ((static_cast<unsigned char>(name[at]) & 0xc0U) == 0x80U) at += static_cast<size_t>(step);
    return at;
  };
  return name.substr(0, boundary(kLongestName / 2, -1)) + name.substr(boundary(name.size() - kLongestName / 2, 1));
}

}  // namespace

const TableView* TargetNames::view_of(const std::string& key) const {
  const auto found = views_.find(key);
  return found == views_.end() ? nullptr : found->second.get();
}

const TableView::Kept* TargetNames::kept_column(const std::string& key, uint64_t id) const {
  const TableView* view = view_of(key);
  if (view == nullptr) return nullptr;
  for (const TableView::Kept& kept : view->columns) {
    if (kept.column->id == id) return &kept;
  }
  return nullptr;
}

bool TargetNames::needs_masked_column(const std::vector<std::string>& needs) const {
  return std::any_of(needs.begin(), needs.end(), [this](const std::string& need) {
    const std::string key = definition_key(need);
    const TableView* view = view_of(key);
    if (need == key || view == nullptr || view->mask_identity.empty()) return false;
    const TableView::Kept* kept = kept_column(key, std::stoull(need.substr(key.size() + 1)));
    return kept != nullptr && kept->mask;
  });
}

std::string TargetNames::target_schema(const std::string& schema) const {
  const auto found = rename_schemas_.find(schema);
  return found == rename_schemas_.end() ? schema : found->second;
}

Path TargetNames::target_path(const std::string& key) const {
  if (const TableView* view = view_of(key)) return {name_on_target(*view).schema, view->name.name};
  const Json& json = source_objects_.json_of(key);
  const std::string table = text(json, "table");
  if (const TableView* view = view_of(table)) return {view->name.schema, name_within(table, text(json, "name"))};
  // A database has an extension only once, so sinks that rename schemas must agree on its place.
  if (text(json, "kind") == "extension") return {text(json, "schema"), text(json, "name")};
  return {target_schema(text(json, "schema")), text(json, "name")};
}

std::string TargetNames::quoted_path(const std::string& key) const {
  const Path path = target_path(key);
  return quote_name(path.first, path.second);
}

std::string TargetNames::name_within(const std::string& table, const std::string& name) const {
  const TableView& view = *view_of(table);
  const std::string& original = view.table().name.name;
  if (view.name.name == original) return name;
  return shortened(view.name.name + (name.starts_with(original) ? name.substr(original.size()) : '_' + name));
}

std::map<std::string, std::string> TargetNames::column_names(const std::string& key) const {
  std::map<std::string, std::string> names;
  if (const TableView* view = view_of(key)) {
    for (const TableView::Kept& kept : view->columns) {
      if (kept.name != kept.column->name) names[kept.column->name] = kept.name;
    }
  }
  return names;
}

NameChanges TargetNames::paths_in(const std::string& key) const {
  NameChanges names;
  const auto add = [&](const std::string& named) {
    if (source_objects_.find(named) == nullptr || named.starts_with("pg_namespace:")) return;
    const Json& json = source_objects_.json_of(named);
    const Path from{text(json, "schema"), text(json, "name")};
    const Path to = target_path(named);
    if (from == to) return;
    names.paths[from] = to;
    for (const Json& part : list(json, "classes")) {
      names.paths[{text(part, "schema"), text(part, "name")}] = {target_schema(text(part, "schema")),
                                                                 text(part, "name")};
    }
    if (json.contains("multirange"))
      names.paths[{from.first, text(json, "multirange")}] = {to.first, text(json, "multirange")};
  };
  add(key);
  for (const std::string& need : source_objects_.find(key)->needs) add(need);
  return names;
}

bool TargetNames::names_renamed_relation(const std::vector<std::string>& needs) const {
  return std::any_of(needs.begin(), needs.end(), [this](const std::string& need) {
    const std::string key = definition_key(need);
    if (!key.starts_with("pg_class:") || source_objects_.find(key) == nullptr) return false;
    const Json& json = source_objects_.json_of(key);
    if (target_path(key) != Path{text(json, "schema"), text(json, "name")}) return true;
    const TableView::Kept* kept = need == key ? nullptr : kept_column(key, std::stoull(need.substr(key.size() + 1)));
    return kept != nullptr && kept->name != kept->column->name;
  });
}

// The search path of the sessions that use the object on the source is unknown. So this takes the source database's
// default path, and appends the schemas that those sessions are likely to use.
std::string TargetNames::search_path(const Json& json) const {
  std::vector<std::string> schemas;
  const auto add = [&schemas](const std::string& schema) {
    const std::string quoted = quote_text(schema);
    if (schema.empty() || schema == "$user" || schema == "pg_temp") return;
    if (std::find(schemas.begin(), schemas.end(), quoted) == schemas.end()) schemas.push_back(quoted);
  };
  for (const std::string& schema : texts(json, "path")) add(target_schema(schema));
  add(target_schema(text(json, "schema")));
  add(target_schema("public"));
  for (const std::string& extension : source_objects_.keys_from("pg_extension:")) {
    // Unless it is named, pg_catalog comes first.
    if (const std::string schema = text(source_objects_.json_of(extension), "schema"); schema != "pg_catalog")
      add(schema);
  }
  return join(schemas, ", ") + ", pg_temp";
}

}  // namespace fanlog::ddl
