#include "sink/postgres/ddl/steps/extension_builder.h"

#include <algorithm>

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {

// Users declare a function IMMUTABLE, or give it a search path, so that they can index it.
void ExtensionBuilder::alter_routines(const Object& routines) {
  const pg::Result statements = target_.query(R"(
      select string_agg(concat(
        case when provolatile::text <> volatility then
          format('ALTER FUNCTION %s %s;', p.oid::regprocedure,
                 case volatility when 'i' then 'IMMUTABLE' when 's' then 'STABLE' else 'VOLATILE' end) end,
        case when 'search_path=' || search_path <> all (coalesce(proconfig, '{}')) and search_path is not null then
          format('SELECT set_config(''search_path'', %L, true); ALTER FUNCTION %s SET search_path FROM CURRENT; '
                 'SET LOCAL search_path = pg_catalog;', search_path, p.oid::regprocedure) end), '')
      from pg_extension e
      join pg_depend d on refclassid = e.tableoid and refobjid = e.oid and deptype = 'e'
      join pg_proc p on p.tableoid = classid and p.oid = objid
      join jsonb_to_recordset($2::jsonb) wanted(name text, volatility text, search_path text)
        on name = p.oid::regprocedure::text
      where extname = $1)",
                                              {ledger_.find(routines.host_key)->object.name, routines.text});
  if (statements.text().empty() || warnings_.attempt(routines, statements.string(), "are left as they were"))
    ledger_.put({routines});
}

// The text is empty if there is no obstacle. The target may have another version of the extension, or another owner for
// it.
std::string ExtensionBuilder::obstacle_to_writing(const Object& table) {
  enum { kMayWrite, kCondition, kInstalledBy };
  const pg::Result found = target_.query(R"(
      select (select bool_and(has_table_privilege(id, what)) from unnest('{select,insert,update,delete}'::text[]) what),
             extcondition[array_position(extconfig, id)], e.xmin
      from pg_extension e, unnest(extconfig) id join pg_class c on c.oid = id
      where relnamespace = to_regnamespace($1) and relname = $2)",
                                         {quote_name(table.schema), table.name});
  if (found.rows() == 0) return "no extension on the target has a configuration table of that name";
  if (const auto claim = ledger_.other_claim(table)) return fmt::format("the sink {} writes it", claim->sink);
  if (!found.boolean(0, kMayWrite)) {
    return fmt::format("the sink's role may not write it. Run there: GRANT ALL ON {} TO {}; then restart the sink",
                       table.path(), quote_name(target_.query("select current_user").text()));
  }
  const std::vector<ActualColumn> columns = target_.columns(table.path());
  for (const Field& field : table.fields) {
    const ActualColumn* column = column_named(columns, field.name);
    if (column != nullptr && same_spelling(column->type, field.type)) continue;
    return fmt::format("it lacks the column {} {}. Give the target the source's version of the extension", field.name,
                       field.type);
  }
  // A load that begins while the table has a warning counts as the operator's order to replace its rows. That does not
  // hold when the sink starts (`verified` is not empty), because every unfinished load then looks new.
  const bool is_ordered = ledger_.warning(table.key) != nullptr && diff_.goal().verified.empty() &&
                          diff_.goal().loading.contains(table.key) && diff_.goal().load_changed.contains(table.key);
  if (ledger_.find(table.key) != nullptr || diff_.goal().may_overwrite || is_ordered) return "";
  // The extension's own rows are those that its condition leaves out, and those that its script wrote.
  const bool has_own_rows = target_.holds(
      fmt::format("exists (select from (select xmin from only {} {}\n) users(writer) where writer::text <> {})",
                  table.path(), found.text(0, kCondition), quote_text(found.text(0, kInstalledBy))));
  if (!has_own_rows) return "";
  return fmt::format("users of the target have added rows to it. `fanlog reload {} --table {}.{}` replaces them", sink_,
                     table.schema, table.name);
}

void ExtensionBuilder::claim_table(const Object& table) {
  const Built* known = ledger_.find(table.key);
  const bool is_updated = std::any_of(table.needs.begin(), table.needs.end(), [this](const std::string& need) {
    return need.starts_with("pg_extension:") && effects_.remade.contains(need);
  });
  const bool is_current =
      known != nullptr && known->object.fields == table.fields && !is_updated && ledger_.warning(table.key) == nullptr;
  if (const std::string obstacle = obstacle_to_writing(table); !obstacle.empty()) {
    return warnings_.warn(table, fmt::format("{} does not get the source's rows, as {}", table.title(), obstacle));
  }
  ledger_.put({.object = table, .created = false});
  if (is_current) return;
  // A load that is under way may have had its first rows thrown away, so this one starts over in any case.
  loads_.reload_configuration(table);
}

}  // namespace fanlog::ddl
