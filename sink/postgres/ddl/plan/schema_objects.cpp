#include "sink/postgres/ddl/plan/schema_objects.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "sink/postgres/ddl/plan/operator_families.h"
#include "sink/postgres/ddl/plan/parts.h"
#include "sink/postgres/ddl/plan/privileges.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

// The sink's own search path is pg_catalog alone, so that no user's function can stand in for one that the sink calls.
// A function that runs on the sink's rows may name others without their schema, and gets a path of its own for that.
void plan_function(const Draft& draft, Object& function, const Json& json) {
  if (flag(json, "definer")) function.traits["definer"] = "";
  if (json.contains("path") && draft.source.runs_on_rows(function.key))
    function.traits["search_path"] = draft.names.search_path(json);
}

// The type and its input and output functions need each other, so one script makes them all.
void plan_base_type(const Draft& draft, Object& type) {
  std::string& script = type.traits["functions"];
  for (const std::string& need : std::exchange(type.needs, {})) {
    if (!need.starts_with("pg_proc:")) {
      type.needs.push_back(need);
      continue;
    }
    script += rewrite_names(text(draft.source.json_of(need), "text"), draft.names.paths_in(need)) + "\n;";
    for (const std::string& further : texts(draft.source.json_of(need), "needs")) {
      if (further != type.key) type.needs.push_back(further);
    }
  }
}

void plan_search_object(const Draft& draft, Object& object, const Json& json) {
  for (const Json& mapping : list(json, "mappings")) {
    object.traits[std::string(kMapping) + text(mapping, "token")] = rewrite_names(text(mapping, "text"), draft.changes);
  }
  if (object.kind == Kind::Dictionary) {
    object.traits = {{"template", text(json, "template")}, {"settings", text(json, "settings")}};
  }
}

void plan_materialized_view(Draft& draft, const Object& view, const Json& json) {
  Object refresh = part_of(view, Kind::Refresh, "refresh", Json::object());
  refresh.traits = {{"file", text(json, "file")}, {"search_path", draft.names.search_path(json)}};
  if (flag(json, "populated")) refresh.traits["populated"] = "";
  for (const Json& index : list(json, "indexes")) {
    Object part = part_of(view, Kind::Index, "index:" + index.at("id").dump(), index);
    part.text = rewrite_names(text(index, "text"), draft.changes);
    if (flag(index, "unique")) {
      part.traits["unique"] = "";
      // A concurrent refresh keeps the view's file, so only `written` reveals it. It is possible only with a unique
      // index.
      refresh.traits["written"] = text(json, "written");
    }
    if (draft.feasibility.all_possible(part.needs)) draft.objects.push_back(std::move(part));
  }
  draft.objects.push_back(std::move(refresh));
  plan_statistics(draft, view, json);
}

void plan_sequence(Draft& draft, Object sequence, const Json& json) {
  const std::string table = text(json, "table");
  const uint64_t column = json.value("column", uint64_t{0});
  const bool is_owned = !table.empty() && draft.feasibility.is_possible(fmt::format("{}.{}", table, column));
  Object owned = sequence;
  if (is_owned) {
    owned.host_key = table;
    owned.host = draft.names.quoted_path(table);
    owned.column = draft.names.kept_column(table, column)->name;
  }
  if (flag(json, "identity")) {
    owned.kind = Kind::Identity;
    for (const Json& candidate : list(draft.source.json_of(table), "columns")) {
      if (candidate.at("id") == column)
        owned.traits["when"] = text(candidate, "identity") == "a" ? "ALWAYS" : "BY DEFAULT";
    }
    draft.objects.push_back(owned);
  } else {
    sequence.text = fmt::format("AS {} {}", text(json, "type"), sequence.text);
    sequence.needs.clear();
    if (flag(json, "unlogged")) sequence.traits["unlogged"] = "";
    draft.objects.push_back(sequence);
    owned.key += fmt::format("/owner:{}.{}", table, column);
    owned.kind = Kind::Ownership;
    owned.text.clear();
    owned.needs.push_back(sequence.key);
    if (is_owned) draft.objects.push_back(owned);
  }
  plan_privileges(draft, sequence, json);
  // An owned sequence belongs to whoever owns its table.
  if (draft.with_privileges && is_owned) draft.objects.back().traits.erase("owner");
}

}  // namespace

void plan_standalone(Draft& draft, const std::string& key, const Json& json) {
  const Path path = draft.names.target_path(key);
  Object object{.key = key,
                .kind = kind_named(text(json, "kind")),
                .schema = path.first,
                .name = path.second,
                .text = rewrite_names(text(json, "text"), draft.changes),
                .needs = texts(json, "needs")};
  if (object.kind == Kind::Sequence) return plan_sequence(draft, std::move(object), json);
  if (object.kind == Kind::Schema) object.name = object.schema;
  for (const std::string& type : texts(json, "arguments"))
    object.arguments.push_back(rewrite_names(type, draft.changes));
  for (const char* members : {"labels", "columns"}) {
    for (const Json& member : list(json, members)) object.fields.push_back(plan_field(draft, member));
  }
  if (object.kind == Kind::Composite) {
    const Keys& needs = draft.source.find(key)->needs;
    object.needs.assign(needs.begin(), needs.end());
  }
  for (const char* trait : {"version", "multirange"}) {
    if (json.contains(trait)) object.traits[trait] = text(json, trait);
  }
  if (json.contains("default")) object.traits["default"] = rewrite_names(text(json, "default"), draft.changes);
  if (object.kind == Kind::View && json.contains("options"))
    object.traits["options"] = join(texts(json, "options"), ", ");
  if (flag(json, "not_null")) object.traits["not_null"] = "";
  if (object.kind == Kind::Function) plan_function(draft, object, json);
  if (object.kind == Kind::BaseType) plan_base_type(draft, object);
  if (object.kind == Kind::Dictionary || object.kind == Kind::SearchConfiguration)
    plan_search_object(draft, object, json);
  if (object.kind == Kind::OperatorFamily) object.arguments = {text(json, "method")};
  if (object.kind == Kind::MaterializedView) plan_options(object, json);
  draft.objects.push_back(object);

  if (object.kind == Kind::OperatorFamily) plan_family(draft, object, json);
  if (object.kind == Kind::MaterializedView) plan_materialized_view(draft, object, json);
  if (json.contains("routines")) {
    draft.objects.push_back(part_of(object, Kind::ExtensionRoutines, "routines", Json::object()));
    draft.objects.back().text = json.at("routines").dump();
  }
  for (const Json& check : list(json, "constraints")) {
    Object part = part_of(object, Kind::DomainCheck, "check:" + check.at("id").dump(), check);
    part.text = rewrite_names(text(check, "text"), draft.changes);
    // A NOT VALID check is left out, because it would refuse the old values that a load brings.
    if (flag(check, "valid") && draft.feasibility.all_possible(part.needs)) draft.objects.push_back(std::move(part));
  }
  for (const Json& column : list(json, "columns")) {
    if (!column.contains("default")) continue;
    Object part = part_of(object, Kind::Default, "default:" + column.at("id").dump(), column.at("default"));
    part.column = text(column, "name");
    part.text = rewrite_names(text(column.at("default"), "text"), draft.changes);
    if (draft.feasibility.all_possible(part.needs)) draft.objects.push_back(std::move(part));
  }
  plan_triggers(draft, object, json, false);
  plan_rules(draft, object, json);
  plan_privileges(draft, object, json);
}

}  // namespace fanlog::ddl
