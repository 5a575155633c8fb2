#include <algorithm>
#include <nlohmann/json.hpp>

#include "sink/postgres/ddl/planner.h"
#include "support/error.h"
#include "support/text.h"

namespace fanlog::ddl {
namespace {

bool in_key(const TableView& view, uint64_t id) {
  return std::any_of(view.key.begin(), view.key.end(), [&](size_t cell) { return view.cells[cell].column->id == id; });
}

std::string without_suffix(std::string whole, std::string_view suffix) {
  if (whole.ends_with(suffix)) whole.resize(whole.size() - suffix.size());
  return whole;
}

}  // namespace

int Planner::depth_of(const std::string& key) const {
  return static_cast<int>(source_objects_.lineage({key}).size()) - 1;
}

void Planner::plan_table(const std::string& key, const Json& json) {
  const TableView& view = *view_of(key);
  names_.columns = column_names(key);
  Object table{.key = key,
               .kind = Kind::Table,
               .schema = view.name.schema,
               .name = view.name.name,
               .text = rewrite_names(text(json, "partitioning"), names_),
               .needs = texts(json, "needs"),
               .depth = depth_of(key)};
  plan_options(table, json);
  for (const Json& derived : list(json, "derived_keys")) {
    table.traits[std::string(kDerivedKey) + text(derived, "name")] =
        text(derived, "references") + ' ' + text(derived, "text");
  }
  // A kept column that is older than the newest one has values that only a load can bring.
  const Json& columns = list(json, "columns");
  table.traits["newest_column"] = columns.empty() ? "0" : columns.back().at("id").dump();
  plan_columns(table, json);
  plan_enum_hashing(table, json);
  objects_.push_back(table);
  const bool attached = plan_attachments(table, json) && json.contains("bound");
  plan_indexes(table, json, attached);
  plan_constraints(table, json, attached);
  plan_triggers(table, json, attached);
  plan_rules(table, json);
  plan_statistics(table, json);
  if (privileges_) plan_policies(table, json);
  plan_privileges(table, json);
}

void Planner::plan_extension_table(const std::string& key, const Json& json) {
  const TableView& view = *view_of(key);
  Object table{.key = key,
               .kind = Kind::ExtensionTable,
               .schema = view.name.schema,
               .name = view.name.name,
               .needs = texts(json, "needs")};
  for (const TableView::Kept& cell : view.cells) {
    table.fields.push_back({.id = cell.column->id, .name = cell.name, .type = cell.column->type});
  }
  objects_.push_back(std::move(table));
}

void Planner::plan_options(Object& relation, const Json& json) {
  for (const std::string& option : texts(json, "options")) {
    const size_t equals = option.find('=');
    relation.traits[std::string(kOption) + option.substr(0, equals)] = option.substr(equals + 1);
  }
}

void Planner::plan_columns(Object& table, const Json& json) {
  for (const Json& column : list(json, "columns")) {
    Field field = plan_field(column);
    if (!is_possible(fmt::format("{}.{}", table.key, field.id))) continue;
    field.name = kept_column(table.key, field.id)->name;
    field.not_null = flag(column, "not_null");
    field.essential = in_key(*view_of(table.key), field.id) || column.contains("identity");
    field.storage = text(column, "storage");
    field.compression = text(column, "compression");
    if (column.contains("missing")) field.missing = text(column, "missing");
    std::vector<std::string> needs = texts(column, "needs");
    if (column.contains("default")) {
      const Json& expression = column.at("default");
      Object part = part_of(table, Kind::Default, fmt::format("default:{}", field.id), expression);
      part.column = field.name;
      part.text = rewrite_names(text(expression, "text"), names_);
      if (column.contains("generated")) {
        field.generation = part.text;
        field.generation_id = text(expression, "id");
        field.is_virtual = text(column, "generated") == "v";
        needs.insert(needs.end(), part.needs.begin(), part.needs.end());
      } else if (all_possible(part.needs)) {
        objects_.push_back(std::move(part));
      }
    }
    table.needs.insert(table.needs.end(), needs.begin(), needs.end());
    table.fields.push_back(std::move(field));
  }
}

bool Planner::fits_parent(const std::string& key, const std::string& parent, bool exactly) {
  if (!is_possible(parent)) return false;
  const auto names_of = [this](const std::string& table) {
    std::set<std::pair<std::string, std::string>> names;
    for (const TableView::Kept& kept : view_of(table)->columns) names.emplace(kept.column->name, kept.name);
    return names;
  };
  const auto ours = names_of(key);
  const auto theirs = names_of(parent);
  return exactly ? ours == theirs : std::includes(ours.begin(), ours.end(), theirs.begin(), theirs.end());
}

bool Planner::plan_attachments(const Object& table, const Json& json) {
  bool any = false;
  for (const std::string& parent : source_objects_.find(table.key)->parents) {
    if (!fits_parent(table.key, parent, json.contains("bound"))) continue;
    Object part = part_of(table, Kind::Attachment, "parent:" + parent, Json::object());
    part.text = text(json, "bound");
    part.traits = {{"parent", quoted_path(parent)}, {"parent_key", parent}};
    part.needs = {parent};
    objects_.push_back(std::move(part));
    any = true;
  }
  return any;
}

void Planner::plan_indexes(const Object& table, const Json& json, bool attached) {
  const TableView& view = *view_of(table.key);
  bool has_key = false;
  for (const Json& index : list(json, "indexes")) {
    const bool is_constraint = index.contains("constraint");
    const std::string id = index.at("id").dump();
    Object part =
        part_of(table, is_constraint ? Kind::Key : Kind::Index, (is_constraint ? "key:" : "index:") + id, index);
    if (!all_possible(part.needs)) continue;
    part.name = name_within(table.key, part.name);
    part.text = rewrite_names(text(index, is_constraint ? "constraint" : "text"), names_);
    if (flag(index, "unique")) part.traits["unique"] = "";
    if (!view.table().holds_rows && is_half_built(table.key, index)) part.traits["half_built"] = "";
    if (!view.key.empty() && index.at("id") == json.value("key", uint64_t{0})) {
      part.traits["is_key"] = "";
      has_key = true;
    }
    objects_.push_back(part);
    if (!attached || !index.contains("parent")) continue;
    const std::string& parent = source_objects_.find(table.key)->parents.front();
    for (const Json& above : list(json_of(parent), "indexes")) {
      if (above.at("id") != index.at("parent")) continue;
      Object link =
          part_of(table, Kind::IndexLink, fmt::format("link:{}:{}", id, above.at("id").dump()), Json::object());
      link.name = part.name;
      link.traits["parent"] = quote_name(target_path(parent).first, name_within(parent, text(above, "name")));
      objects_.push_back(std::move(link));
    }
  }
  if (has_key || view.key.empty() || !view.table().holds_rows) return;
  // The source's index of the key includes a column that the sink does not keep.
  std::vector<std::string> columns;
  for (const size_t cell : view.key) columns.push_back(quote_name(view.cells[cell].name));
  Object part = part_of(table, Kind::Index, "index:key", Json::object());
  part.name = "fanlog_key_" + json.at("id").dump();
  part.text = fmt::format("USING btree ({})", join(columns, ", "));
  part.traits = {{"unique", ""}, {"is_key", ""}};
  objects_.push_back(std::move(part));
}

bool Planner::is_half_built(const std::string& table, const Json& index) const {
  const std::vector<std::string> partitions = source_objects_.partitions_of(table);
  return std::any_of(partitions.begin(), partitions.end(), [&](const std::string& partition) {
    const Json& indexes = list(json_of(partition), "indexes");
    const auto own = std::find_if(indexes.begin(), indexes.end(), [&](const Json& candidate) {
      return candidate.contains("parent") && candidate.at("parent") == index.at("id");
    });
    return own == indexes.end() || is_half_built(partition, *own);
  });
}

void Planner::plan_constraints(const Object& table, const Json& json, bool attached) {
  for (const Json& constraint : list(json, "constraints")) {
    const std::string referenced = text(constraint, "references");
    Object part = part_of(table, referenced.empty() ? Kind::Check : Kind::ForeignKey,
                          "constraint:" + constraint.at("id").dump(), constraint);
    if (!all_possible(part.needs)) continue;
    if (!referenced.empty()) {
      if ((attached && flag(constraint, "inherited")) || !is_whole(referenced)) continue;
      names_.referenced_columns = column_names(referenced);
      part.traits = {{"references", referenced}, {"timing", text(constraint, "timing")}};
    }
    part.text = without_suffix(rewrite_names(text(constraint, "text"), names_), " NOT VALID");
    if (flag(constraint, "valid")) part.traits["valid"] = "";
    objects_.push_back(std::move(part));
  }
}

bool Planner::is_whole(const std::string& key) {
  const auto [entry, is_new] = whole_.emplace(key, false);
  if (!is_new || !is_possible(key) || view_of(key)->filter) return entry->second;
  const std::vector<std::string> partitions = source_objects_.partitions_of(key);
  entry->second = std::all_of(partitions.begin(), partitions.end(), [&](const std::string& partition) {
    return is_whole(partition) && fits_parent(partition, key, true);
  });
  return entry->second;
}

void Planner::plan_policies(const Object& table, const Json& json) {
  std::vector<Object> policies;
  for (const Json& policy : list(json, "policies")) {
    Object part = part_of(table, Kind::Policy, "policy:" + policy.at("id").dump(), policy);
    // In a subquery, a name can be a column of any table.
    const bool has_subquery = text(policy, "text").find("SELECT") != std::string::npos;
    if (!all_possible(part.needs) || (has_subquery && names_renamed_relation(part.needs))) {
      if (flag(policy, "permissive")) continue;
      return;  // The others would show rows that this one hides.
    }
    std::vector<std::string> roles;
    for (const std::string& role : texts(policy, "roles")) {
      roles.push_back(role.empty() ? "PUBLIC" : quote_name(role));
      if (!role.empty()) part.arguments.push_back(role);
    }
    part.text = fmt::format("AS {} FOR {} TO {}{}", flag(policy, "permissive") ? "PERMISSIVE" : "RESTRICTIVE",
                            text(policy, "command"), join(roles, ", "),
                            rewrite_names(text(policy, "text"), has_subquery ? NameChanges{names_.paths} : names_));
    policies.push_back(std::move(part));
  }
  objects_.insert(objects_.end(), policies.begin(), policies.end());
}

}  // namespace fanlog::ddl
