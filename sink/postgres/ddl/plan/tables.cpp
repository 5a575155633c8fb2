#include "sink/postgres/ddl/plan/tables.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "scheme/rules/unfit.h"
#include "sink/postgres/ddl/definitions/neutral_definition.h"
#include "sink/postgres/ddl/plan/masks.h"
#include "sink/postgres/ddl/plan/operator_families.h"
#include "sink/postgres/ddl/plan/parts.h"
#include "sink/postgres/ddl/plan/privileges.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

bool in_key(const TableView& view, uint64_t id) {
  return std::any_of(view.key.begin(), view.key.end(), [&](size_t cell) { return view.cells[cell].column->id == id; });
}

std::string without_suffix(std::string whole, std::string_view suffix) {
  if (whole.ends_with(suffix)) whole.resize(whole.size() - suffix.size());
  return whole;
}

int depth_of(const Draft& draft, const std::string& key) {
  return static_cast<int>(draft.source.lineage({key}).size()) - 1;
}

// What a column needs that comes from another kind of source.
void plan_neutral_column(Draft& draft, Object& table, const Json& column, const TableView::Kept& kept, Field& field) {
  if (field.missing && refuses_unfit(kept) && cannot_hold(kept.column->kind, *field.missing)) {
    field.missing.reset();
    table.traits[std::string(kUnfitMissing) + std::to_string(field.id)] = "";
  }
  if (is_kept_as_text(kept)) {
    field.type = field.type_id = "text";
  } else if (column.contains("identity") && field.not_null) {
    Object identity = part_of(table, Kind::Identity, fmt::format("identity:{}", field.id), Json::object());
    identity.name = draft.names.name_within(table.key, text(column, "sequence_name"));
    identity.column = field.name;
    identity.text = "INCREMENT 1";
    identity.traits = {{"when", "BY DEFAULT"}, {"counter", draft.names.view_of(table.key)->definition->key}};
    draft.objects.push_back(std::move(identity));
  }
}

void plan_columns(Draft& draft, Object& table, const Json& json) {
  for (const Json& column : list(json, "columns")) {
    Field field = plan_field(draft, column);
    if (!draft.feasibility.is_possible(fmt::format("{}.{}", table.key, field.id))) continue;
    const TableView::Kept& kept = *draft.names.kept_column(table.key, field.id);
    field.name = kept.name;
    field.not_null = flag(column, "not_null") && !is_nulled(kept);
    if (kept.mask) unwrap_domain(draft, column, kept, field);
    field.essential = in_key(*draft.names.view_of(table.key), field.id) || column.contains("identity");
    field.storage = text(column, "storage");
    field.compression = text(column, "compression");
    if (column.contains("missing")) field.missing = text(column, "missing");
    if (!is_native(*draft.names.view_of(table.key)->definition)) plan_neutral_column(draft, table, column, kept, field);
    std::vector<std::string> needs = texts(column, "needs");
    if (column.contains("default")) {
      const Json& expression = column.at("default");
      Object part = part_of(table, Kind::Default, fmt::format("default:{}", field.id), expression);
      part.column = field.name;
      part.text = rewrite_names(text(expression, "text"), draft.changes);
      if (column.contains("generated")) {
        field.generation = part.text;
        field.generation_id = text(expression, "id");
        field.is_virtual = text(column, "generated") == "v";
        needs.insert(needs.end(), part.needs.begin(), part.needs.end());
      } else if (draft.feasibility.all_possible(part.needs)) {
        draft.objects.push_back(std::move(part));
      }
    }
    table.needs.insert(table.needs.end(), needs.begin(), needs.end());
    table.fields.push_back(std::move(field));
  }
}

bool plan_attachments(Draft& draft, const Object& table, const Json& json) {
  bool any = false;
  for (const std::string& parent : draft.source.find(table.key)->parents) {
    if (!draft.feasibility.fits_parent(table.key, parent, json.contains("bound"))) continue;
    Object part = part_of(table, Kind::Attachment, "parent:" + parent, Json::object());
    part.text = text(json, "bound");
    part.traits = {{"parent", draft.names.quoted_path(parent)}, {"parent_key", parent}};
    part.needs = {parent};
    draft.objects.push_back(std::move(part));
    any = true;
  }
  return any;
}

// Whether a partition, at any depth, lacks its part of a partitioned table's index.
bool is_half_built(const Draft& draft, const std::string& table, const Json& index) {
  const std::vector<std::string> partitions = draft.source.partitions_of(table);
  return std::any_of(partitions.begin(), partitions.end(), [&](const std::string& partition) {
    const Json& indexes = list(draft.source.json_of(partition), "indexes");
    const auto own = std::find_if(indexes.begin(), indexes.end(), [&](const Json& candidate) {
      return candidate.contains("parent") && candidate.at("parent") == index.at("id");
    });
    return own == indexes.end() || is_half_built(draft, partition, *own);
  });
}

void plan_indexes(Draft& draft, const Object& table, const Json& json, bool attached) {
  const TableView& view = *draft.names.view_of(table.key);
  bool has_key = false;
  for (const Json& index : list(json, "indexes")) {
    const bool is_constraint = index.contains("constraint");
    const std::string id = index.at("id").dump();
    Object part =
        part_of(table, is_constraint ? Kind::Key : Kind::Index, (is_constraint ? "key:" : "index:") + id, index);
    if (!draft.feasibility.all_possible(part.needs) || !index_survives_masks(draft, table.key, index)) continue;
    part.name = draft.names.name_within(table.key, part.name);
    part.text = rewrite_names(text(index, is_constraint ? "constraint" : "text"), draft.changes);
    if (flag(index, "unique")) part.traits["unique"] = "";
    if (!view.table().holds_rows && is_half_built(draft, table.key, index)) part.traits["half_built"] = "";
    if (!view.key.empty() && index.at("id") == json.value("key", uint64_t{0})) {
      part.traits["is_key"] = "";
      has_key = true;
    }
    draft.objects.push_back(part);
    if (!attached || !index.contains("parent")) continue;
    const std::string& parent = draft.source.find(table.key)->parents.front();
    for (const Json& above : list(draft.source.json_of(parent), "indexes")) {
      if (above.at("id") != index.at("parent")) continue;
      Object link =
          part_of(table, Kind::IndexLink, fmt::format("link:{}:{}", id, above.at("id").dump()), Json::object());
      link.name = part.name;
      link.traits["parent"] =
          quote_name(draft.names.target_path(parent).first, draft.names.name_within(parent, text(above, "name")));
      draft.objects.push_back(std::move(link));
    }
  }
  if (has_key || view.key.empty() || !view.table().holds_rows) return;
  // The sink needs an index on the key, but the source's was not planned, as when it includes a column that the sink
  // does not keep. So the sink gets an index of its own.
  std::vector<std::string> columns;
  for (const size_t cell : view.key) columns.push_back(quote_name(view.cells[cell].name));
  Object part = part_of(table, Kind::Index, "index:key", Json::object());
  part.name = "fanlog_key_" + json.at("id").dump();
  part.text = fmt::format("USING btree ({})", join(columns, ", "));
  part.traits = {{"unique", ""}, {"is_key", ""}};
  draft.objects.push_back(std::move(part));
}

void plan_constraints(Draft& draft, const Object& table, const Json& json, bool attached) {
  for (const Json& constraint : list(json, "constraints")) {
    const std::string referenced = text(constraint, "references");
    Object part = part_of(table, referenced.empty() ? Kind::Check : Kind::ForeignKey,
                          "constraint:" + constraint.at("id").dump(), constraint);
    if (!draft.feasibility.all_possible(part.needs) || !constraint_survives_masks(draft, table.key, constraint))
      continue;
    if (!referenced.empty()) {
      if ((attached && flag(constraint, "inherited")) || !draft.feasibility.is_whole(referenced)) continue;
      draft.changes.referenced_columns = draft.names.column_names(referenced);
      part.traits = {{"references", referenced}, {"timing", text(constraint, "timing")}};
    }
    part.text = without_suffix(rewrite_names(text(constraint, "text"), draft.changes), " NOT VALID");
    if (flag(constraint, "valid")) part.traits["valid"] = "";
    draft.objects.push_back(std::move(part));
  }
}

}  // namespace

void plan_table(Draft& draft, const std::string& key, const Json& json) {
  const TableView& view = *draft.names.view_of(key);
  draft.changes.columns = draft.names.column_names(key);
  Object table{.key = key,
               .kind = Kind::Table,
               .schema = name_on_target(view).schema,
               .name = view.name.name,
               .text = rewrite_names(text(json, "partitioning"), draft.changes),
               .needs = texts(json, "needs"),
               .depth = depth_of(draft, key)};
  plan_options(table, json);
  for (const Json& derived : list(json, "derived_keys")) {
    table.traits[std::string(kDerivedKey) + text(derived, "name")] =
        text(derived, "references") + ' ' + text(derived, "text");
  }
  // The id of the source's newest column is recorded. If a column up to that id is added to the target later, it
  // already has values on the source, which only a load can bring.
  const Json& columns = list(json, "columns");
  table.traits["newest_column"] =
      json.value("newest_column", columns.empty() ? Json(0) : columns.back().at("id")).dump();
  plan_columns(draft, table, json);
  plan_enum_hashing(draft, table, json);
  draft.objects.push_back(table);
  const bool attached = plan_attachments(draft, table, json) && json.contains("bound");
  plan_indexes(draft, table, json, attached);
  plan_constraints(draft, table, json, attached);
  plan_triggers(draft, table, json, attached);
  plan_rules(draft, table, json);
  plan_statistics(draft, table, json);
  if (draft.with_privileges) plan_policies(draft, table, json);
  plan_privileges(draft, table, json);
}

void plan_extension_table(Draft& draft, const std::string& key, const Json& json) {
  const TableView& view = *draft.names.view_of(key);
  Object table{.key = key,
               .kind = Kind::ExtensionTable,
               .schema = view.name.schema,
               .name = view.name.name,
               .needs = texts(json, "needs")};
  for (const TableView::Kept& cell : view.cells) {
    table.fields.push_back({.id = cell.column->id, .name = cell.name, .type = cell.column->type});
  }
  draft.objects.push_back(std::move(table));
}

}  // namespace fanlog::ddl
