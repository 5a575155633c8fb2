#include "sink/postgres/ddl/plan/privileges.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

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

void plan_privileges(Draft& draft, const Object& object, const Json& json) {
  if (!draft.with_privileges || !json.contains("owner")) return;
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
  draft.objects.push_back(std::move(privileges));
}

void plan_policies(Draft& draft, const Object& table, const Json& json) {
  std::vector<Object> policies;
  for (const Json& policy : list(json, "policies")) {
    Object part = part_of(table, Kind::Policy, "policy:" + policy.at("id").dump(), policy);
    // In a subquery, a name can be a column of any table.
    const bool has_subquery = text(policy, "text").find("SELECT") != std::string::npos;
    if (!draft.feasibility.all_possible(part.needs) ||
        (has_subquery && draft.names.names_renamed_relation(part.needs))) {
      if (flag(policy, "permissive")) continue;
      return;  // The others would show rows that this one hides.
    }
    std::vector<std::string> roles;
    for (const std::string& role : texts(policy, "roles")) {
      roles.push_back(role.empty() ? "PUBLIC" : quote_name(role));
      if (!role.empty()) part.arguments.push_back(role);
    }
    part.text = fmt::format(
        "AS {} FOR {} TO {}{}", flag(policy, "permissive") ? "PERMISSIVE" : "RESTRICTIVE", text(policy, "command"),
        join(roles, ", "),
        rewrite_names(text(policy, "text"), has_subquery ? NameChanges{draft.changes.paths} : draft.changes));
    policies.push_back(std::move(part));
  }
  draft.objects.insert(draft.objects.end(), policies.begin(), policies.end());
}

}  // namespace fanlog::ddl
