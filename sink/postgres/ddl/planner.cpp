#include "sink/postgres/ddl/planner.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "support/error.h"
#include "support/text.h"

namespace fanlog::ddl {
namespace {

constexpr size_t kLongestName = 63;

std::string shortened(std::string name) {
  if (name.size() <= kLongestName) return name;
  // The end tells a table's indexes apart, so the cut is in the middle, between characters.
  const auto boundary = [&name](size_t at, int step) {
    while ((static_cast<unsigned char>(name[at]) & 0xc0U) == 0x80U) at += static_cast<size_t>(step);
    return at;
  };
  return name.substr(0, boundary(kLongestName / 2, -1)) + name.substr(boundary(name.size() - kLongestName / 2, 1));
}

void append_grants(std::string& sql, Object& privileges, const Json& grants, const std::string& column) {
  for (const Json& grant : grants) {
    const std::string role = text(grant, "to");
    const std::string what = text(grant, "what");
    if (what == "MAINTAIN") continue;  // Targets before 17 do not know it.
    if (!role.empty()) privileges.arguments.push_back(role);
    sql += fmt::format("GRANT {}{} ON {} TO {}{};", what, column.empty() ? "" : " (" + quote_name(column) + ")",
                       privileges.trait("on"), role.empty() ? "PUBLIC" : quote_name(role),
                       flag(grant, "onward") ? " WITH GRANT OPTION" : "");
  }
}

}  // namespace

const Json& Planner::json_of(const std::string& key) const { return *source_objects_.find(key)->json; }

const TableView* Planner::view_of(const std::string& key) const {
  const auto found = views_.find(key);
  return found == views_.end() ? nullptr : found->second.get();
}

const TableView::Kept* Planner::kept_column(const std::string& key, uint64_t id) const {
  const TableView* view = view_of(key);
  if (view == nullptr) return nullptr;
  for (const TableView::Kept& kept : view->columns) {
    if (kept.column->id == id) return &kept;
  }
  return nullptr;
}

bool Planner::is_possible(const std::string& need) {
  // In a cycle, the answer is left to the other needs.
  const auto [entry, is_new] = possible_.emplace(need, true);
  if (is_new) entry->second = work_out_possible(need);
  return entry->second;
}

bool Planner::all_possible(const std::vector<std::string>& needs) {
  return std::all_of(needs.begin(), needs.end(), [this](const std::string& need) { return is_possible(need); });
}

bool Planner::work_out_possible(const std::string& need) {
  const std::string key = definition_key(need);
  const Native* native = source_objects_.find(key);
  if (native == nullptr) return false;
  const Json& json = *native->json;
  const std::string kind = text(json, "kind");
  if (kind == "table" && need == key) {
    if (flag(json, "extension")) return view_of(key) != nullptr && all_possible(texts(json, "needs"));
    const Json& columns = list(json, "partitioning_columns");
    return view_of(key) != nullptr && std::all_of(columns.begin(), columns.end(), [&](const Json& id) {
             return kept_column(key, id.get<uint64_t>()) != nullptr;
           });
  }
  if (kind == "table") {
    const uint64_t id = std::stoull(need.substr(key.size() + 1));
    const TableView::Kept* kept = kept_column(key, id);
    if (kept == nullptr || !is_possible(key)) return false;
    if (kept->column->sent) return true;
    const Json& columns = list(json, "columns");
    const Json& column =
        *std::find_if(columns.begin(), columns.end(), [id](const Json& c) { return c.at("id") == id; });
    return all_possible(texts(column, "needs")) && all_possible(texts(column.at("default"), "needs"));
  }
  if (need != key) return is_possible(key);
  const std::vector<std::string> needs = texts(json, "needs");
  if (kind == "sequence") return !flag(json, "identity") || all_possible(needs);
  if ((kind == "view" || kind == "materialized view") && names_renamed_relation(needs)) return false;
  if (kind == "operator" && rename_schemas_.contains(text(json, "schema"))) return false;
  return all_possible(needs);
}

bool Planner::names_renamed_relation(const std::vector<std::string>& needs) const {
  return std::any_of(needs.begin(), needs.end(), [this](const std::string& need) {
    const std::string key = definition_key(need);
    if (!key.starts_with("pg_class:") || source_objects_.find(key) == nullptr) return false;
    const Json& json = json_of(key);
    if (target_path(key) != Path{text(json, "schema"), text(json, "name")}) return true;
    const TableView::Kept* kept = need == key ? nullptr : kept_column(key, std::stoull(need.substr(key.size() + 1)));
    return kept != nullptr && kept->name != kept->column->name;
  });
}

std::string Planner::target_schema(const std::string& schema) const {
  const auto found = rename_schemas_.find(schema);
  return found == rename_schemas_.end() ? schema : found->second;
}

Path Planner::target_path(const std::string& key) const {
  if (const TableView* view = view_of(key)) return {view->name.schema, view->name.name};
  const Json& json = json_of(key);
  const std::string table = text(json, "table");
  if (const TableView* view = view_of(table)) return {view->name.schema, name_within(table, text(json, "name"))};
  // A database has an extension only once, so sinks that rename schemas must agree on its place.
  if (text(json, "kind") == "extension") return {text(json, "schema"), text(json, "name")};
  return {target_schema(text(json, "schema")), text(json, "name")};
}

std::string Planner::quoted_path(const std::string& key) const {
  const Path path = target_path(key);
  return quote_name(path.first, path.second);
}

std::string Planner::name_within(const std::string& table, const std::string& name) const {
  const TableView& view = *view_of(table);
  const std::string& original = view.table().name.name;
  if (view.name.name == original) return name;
  return shortened(view.name.name + (name.starts_with(original) ? name.substr(original.size()) : '_' + name));
}

std::map<std::string, std::string> Planner::column_names(const std::string& key) const {
  std::map<std::string, std::string> names;
  if (const TableView* view = view_of(key)) {
    for (const TableView::Kept& kept : view->columns) {
      if (kept.name != kept.column->name) names[kept.column->name] = kept.name;
    }
  }
  return names;
}

NameChanges Planner::paths_in(const std::string& key) const {
  NameChanges names;
  const auto add = [&](const std::string& named) {
    if (source_objects_.find(named) == nullptr || named.starts_with("pg_namespace:")) return;
    const Json& json = json_of(named);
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

std::vector<Object> Planner::plan(const std::string& key) {
  objects_.clear();
  if (!is_possible(key)) return {};
  names_ = paths_in(key);
  const Json& json = json_of(key);
  if (flag(json, "extension")) {
    plan_extension_table(key, json);
    return std::move(objects_);
  }
  // An unlogged sequence is only of use to what draws on it.
  if (flag(json, "unlogged") && !flag(json, "identity") && !source_objects_.has_dependents(key)) return {};
  if (text(json, "kind") == "table") {
    plan_table(key, json);
  } else {
    plan_standalone(key, json);
  }
  plan_comments(key, json);
  return std::move(objects_);
}

Object Planner::part_of(const Object& host, Kind kind, const std::string& suffix, const Json& json) {
  return {.key = host.key + '/' + suffix,
          .kind = kind,
          .schema = host.schema,
          .name = text(json, "name"),
          .host_key = host.key,
          .host = host.path(),
          .needs = texts(json, "needs"),
          .depth = host.depth};
}

Field Planner::plan_field(const Json& column) const {
  return {.id = column.at("id").get<uint64_t>(),
          .name = text(column, "name"),
          .type = rewrite_names(text(column, "type"), {.paths = names_.paths}),
          .collation = rewrite_names(text(column, "collation"), {.paths = names_.paths}),
          .type_id = text(column, "type_id")};
}

void Planner::plan_standalone(const std::string& key, const Json& json) {
  const Path path = target_path(key);
  Object object{.key = key,
                .kind = kind_named(text(json, "kind")),
                .schema = path.first,
                .name = path.second,
                .text = rewrite_names(text(json, "text"), names_),
                .needs = texts(json, "needs")};
  if (object.kind == Kind::Sequence) return plan_sequence(std::move(object), json);
  if (object.kind == Kind::Schema) object.name = object.schema;
  for (const std::string& type : texts(json, "arguments")) object.arguments.push_back(rewrite_names(type, names_));
  for (const char* members : {"labels", "columns"}) {
    for (const Json& member : list(json, members)) object.fields.push_back(plan_field(member));
  }
  if (object.kind == Kind::Composite) {
    const Keys& needs = source_objects_.find(key)->needs;
    object.needs.assign(needs.begin(), needs.end());
  }
  for (const char* trait : {"version", "multirange"}) {
    if (json.contains(trait)) object.traits[trait] = text(json, trait);
  }
  if (json.contains("default")) object.traits["default"] = rewrite_names(text(json, "default"), names_);
  if (object.kind == Kind::View && json.contains("options"))
    object.traits["options"] = join(texts(json, "options"), ", ");
  if (flag(json, "not_null")) object.traits["not_null"] = "";
  if (object.kind == Kind::Function) plan_function(object, json);
  if (object.kind == Kind::BaseType) plan_base_type(object);
  if (object.kind == Kind::Dictionary || object.kind == Kind::SearchConfiguration) plan_search_object(object, json);
  if (object.kind == Kind::OperatorFamily) object.arguments = {text(json, "method")};
  if (object.kind == Kind::MaterializedView) plan_options(object, json);
  objects_.push_back(object);

  if (object.kind == Kind::OperatorFamily) plan_family(object, json);
  if (object.kind == Kind::MaterializedView) plan_materialized_view(object, json);
  if (json.contains("routines")) {
    objects_.push_back(part_of(object, Kind::ExtensionRoutines, "routines", Json::object()));
    objects_.back().text = json.at("routines").dump();
  }
  for (const Json& check : list(json, "constraints")) {
    Object part = part_of(object, Kind::DomainCheck, "check:" + check.at("id").dump(), check);
    part.text = rewrite_names(text(check, "text"), names_);
    // One that is not valid would refuse the old values that a load brings.
    if (flag(check, "valid") && all_possible(part.needs)) objects_.push_back(std::move(part));
  }
  for (const Json& column : list(json, "columns")) {
    if (!column.contains("default")) continue;
    Object part = part_of(object, Kind::Default, "default:" + column.at("id").dump(), column.at("default"));
    part.column = text(column, "name");
    part.text = rewrite_names(text(column.at("default"), "text"), names_);
    if (all_possible(part.needs)) objects_.push_back(std::move(part));
  }
  plan_triggers(object, json, false);
  plan_rules(object, json);
  plan_privileges(object, json);
}

// The sink's own search path is pg_catalog alone, so that no user's function can stand in for one that the sink calls.
// A function that runs on the sink's rows may name others without their schema, and gets a path of its own for that.
void Planner::plan_function(Object& function, const Json& json) const {
  if (flag(json, "definer")) function.traits["definer"] = "";
  if (json.contains("path") && source_objects_.runs_on_rows(function.key))
    function.traits["search_path"] = search_path(json);
}

// The path of the sessions that use an object on the source is unknown. This is the database's, and then the likely
// places.
std::string Planner::search_path(const Json& json) const {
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
    if (const std::string schema = text(json_of(extension), "schema"); schema != "pg_catalog") add(schema);
  }
  return join(schemas, ", ") + ", pg_temp";
}

// The type and its input and output functions need each other, so one script makes them all.
void Planner::plan_base_type(Object& type) const {
  std::string& script = type.traits["functions"];
  for (const std::string& need : std::exchange(type.needs, {})) {
    if (!need.starts_with("pg_proc:")) {
      type.needs.push_back(need);
      continue;
    }
    script += rewrite_names(text(json_of(need), "text"), paths_in(need)) + "\n;";
    for (const std::string& further : texts(json_of(need), "needs")) {
      if (further != type.key) type.needs.push_back(further);
    }
  }
}

void Planner::plan_search_object(Object& object, const Json& json) const {
  for (const Json& mapping : list(json, "mappings")) {
    object.traits[std::string(kMapping) + text(mapping, "token")] = rewrite_names(text(mapping, "text"), names_);
  }
  if (object.kind == Kind::Dictionary) {
    object.traits = {{"template", text(json, "template")}, {"settings", text(json, "settings")}};
  }
}

void Planner::plan_materialized_view(const Object& view, const Json& json) {
  Object refresh = part_of(view, Kind::Refresh, "refresh", Json::object());
  refresh.traits = {{"file", text(json, "file")}, {"search_path", search_path(json)}};
  if (flag(json, "populated")) refresh.traits["populated"] = "";
  for (const Json& index : list(json, "indexes")) {
    Object part = part_of(view, Kind::Index, "index:" + index.at("id").dump(), index);
    part.text = rewrite_names(text(index, "text"), names_);
    if (flag(index, "unique")) {
      part.traits["unique"] = "";
      // Only with such an index can a refresh be concurrent, and keep the file.
      refresh.traits["written"] = text(json, "written");
    }
    if (all_possible(part.needs)) objects_.push_back(std::move(part));
  }
  objects_.push_back(std::move(refresh));
  plan_statistics(view, json);
}

void Planner::plan_sequence(Object sequence, const Json& json) {
  const std::string table = text(json, "table");
  const uint64_t column = json.value("column", uint64_t{0});
  const bool is_owned = !table.empty() && is_possible(fmt::format("{}.{}", table, column));
  Object owned = sequence;
  if (is_owned) {
    owned.host_key = table;
    owned.host = quoted_path(table);
    owned.column = kept_column(table, column)->name;
  }
  if (flag(json, "identity")) {
    owned.kind = Kind::Identity;
    for (const Json& candidate : list(json_of(table), "columns")) {
      if (candidate.at("id") == column)
        owned.traits["when"] = text(candidate, "identity") == "a" ? "ALWAYS" : "BY DEFAULT";
    }
    objects_.push_back(owned);
  } else {
    sequence.text = fmt::format("AS {} {}", text(json, "type"), sequence.text);
    sequence.needs.clear();
    if (flag(json, "unlogged")) sequence.traits["unlogged"] = "";
    objects_.push_back(sequence);
    owned.key += fmt::format("/owner:{}.{}", table, column);
    owned.kind = Kind::Ownership;
    owned.text.clear();
    owned.needs.push_back(sequence.key);
    if (is_owned) objects_.push_back(owned);
  }
  plan_privileges(sequence, json);
  // An owned sequence belongs to whoever owns its table.
  if (privileges_ && is_owned) objects_.back().traits.erase("owner");
}

void Planner::plan_triggers(const Object& host, const Json& json, bool attached) {
  for (const Json& trigger : list(json, "triggers")) {
    Object part = part_of(host, Kind::Trigger, "trigger:" + trigger.at("id").dump(), trigger);
    if (attached && flag(trigger, "inherited")) continue;
    // Its function's body names the source's columns, and cannot be rewritten.
    if (!all_possible(part.needs) || names_renamed_relation(part.needs) || !column_names(host.key).empty()) continue;
    part.text = rewrite_names(text(trigger, "text"), {.paths = names_.paths});
    // No trigger may fire on the rows that the sink writes, as what it did on the source arrives too.
    const std::string enabled = text(trigger, "enabled");
    if (enabled == "D" || enabled == "R") part.traits["disabled"] = "";
    objects_.push_back(std::move(part));
  }
}

void Planner::plan_privileges(const Object& object, const Json& json) {
  if (!privileges_ || !json.contains("owner")) return;
  constexpr Kind kUngranted[] = {Kind::Operator, Kind::Collation, Kind::Dictionary, Kind::SearchConfiguration,
                                 Kind::OperatorFamily};
  if (std::count(std::begin(kUngranted), std::end(kUngranted), object.kind) > 0) return;
  Object privileges = part_of(object, Kind::Privileges, "privileges", Json::object());
  const std::string path =
      object.path() + (object.kind == Kind::Function ? '(' + join(object.arguments, ", ") + ')' : "");
  privileges.traits["alter"] = fmt::format("{} {}", info(object.kind).word, path);
  privileges.traits["on"] =
      object.kind == Kind::View || object.kind == Kind::MaterializedView ? "TABLE " + path : privileges.traits["alter"];
  privileges.traits["owner"] = text(json, "owner");
  append_grants(privileges.text, privileges, list(json, "grants"), "");
  for (const Json& column : list(json, "columns")) {
    const Field* field = object.field(column.at("id").get<uint64_t>());
    if (field != nullptr) append_grants(privileges.text, privileges, list(column, "grants"), field->name);
  }
  if (object.kind == Kind::Table) {
    privileges.text += fmt::format("ALTER TABLE {} {} ROW LEVEL SECURITY, {} ROW LEVEL SECURITY;", path,
                                   flag(json, "row_security") ? "ENABLE" : "DISABLE",
                                   flag(json, "forced_row_security") ? "FORCE" : "NO FORCE");
  }
  objects_.push_back(std::move(privileges));
}

}  // namespace fanlog::ddl
