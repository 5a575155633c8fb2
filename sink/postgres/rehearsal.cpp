#include "sink/postgres/rehearsal.h"

#include <nlohmann/json.hpp>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/definitions/neutral_definition.h"
#include "sink/postgres/ddl/reshaper.h"
#include "sink/postgres/preflight.h"
#include "sink/postgres/records.h"
#include "sink/postgres/withholding.h"
#include "support/postgres/psql_script.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr const char* kTablesInTheWay =
#include "sink/postgres/tables_in_the_way.sql.inc"
    ;

bool has_table(Connection& target, const std::string& name) {
  return target.execute("select to_regclass($1) is not null", {name}).boolean();
}

bool has_joined(Connection& target, const std::string& sink) {
  return has_table(target, "fanlog.sink_record") &&
         target.execute("select from fanlog.sink_record where sink = $1 limit 1", {sink}).rows() > 0;
}

// The sinks of one database share these, and the first of them owns them.
void check_own_tables(Connection& target, Rehearsal& rehearsal) {
  const Result barred = target.execute(R"(
    select string_agg(oid::regclass::text, ', ') from pg_class
    where relnamespace = to_regnamespace('fanlog') and relkind = 'r' and (relname = 'built' or starts_with(relname, 'sink'))
      and not (select bool_and(has_table_privilege(oid, what)) from unnest('{select,insert,update,delete}'::text[]) what))");
  if (barred.is_null(0, 0)) return;
  rehearsal.obstacles.push_back(
      fmt::format("the role {0} may not write the tables that sinks share. Run there: GRANT ALL ON {1} TO {0};",
                  role_of(target), barred.text()));
}

void check_tables(Connection& target, const Shape& shape, Rehearsal& rehearsal) {
  nlohmann::json tables = nlohmann::json::array();
  for (const auto& [id, view] : shape.tables) {
    std::vector<std::string> columns;
    for (const TableView::Kept& column : view->columns) columns.push_back(column.name);
    tables.push_back({{"name", ddl::quoted_name(*view)}, {"columns", columns}});
  }
  const Result found = target.execute(kTablesInTheWay, {tables.dump(), rehearsal.is_first_load ? "t" : "f"});
  for (int row = 0; row < found.rows(); ++row) {
    rehearsal.obstacles.push_back(fmt::format("the role {} {} {}. Run there: {}", role_of(target), found.text(row, 0),
                                              found.text(row, 1), found.text(row, 2)));
  }
}

void check_encoding(Connection& target, const std::string& source_encoding, Rehearsal& rehearsal) {
  const std::string encoding = target.execute("show server_encoding").string();
  if (encoding == "UTF8" || encoding == "SQL_ASCII" || encoding == source_encoding) return;
  (source_encoding.empty() ? rehearsal.warnings : rehearsal.obstacles)
      .push_back(fmt::format("the target's encoding, {}, cannot hold every character of a source in {}, and the sink "
                             "would halt at the first such row. Create the target's database with ENCODING 'UTF8'",
                             encoding, source_encoding.empty() ? "another encoding" : source_encoding));
}

// These are the steps with which PostgresTarget opens and takes its first shape.
void try_shape(Connection& target, const std::string& sink, const ExpectedLoad& load, Rehearsal& rehearsal) {
  create_own_schema(target);
  Records::install(target, sink);
  Reshaper reshaper(target, sink);
  Withholding withholding;
  const bool withholds = !quiet_triggers(target);
  if (withholds) reshaper.leave_out([&](const ddl::Object& object) { return withholding.withholds(object); });
  try {
    reshaper.reshape(load.shape, load.context());
    if (withholds) withholding.clear_the_way(target, load.shape);
    // Under `privileges`, the new tables have owners and row security of their own.
    check_tables(target, load.shape, rehearsal);
  } catch (const Error& refusal) {
    // The sink itself would wait for the lock, so that is no obstacle.
    if (const auto* sql = dynamic_cast<const SqlError*>(&refusal); sql != nullptr && ddl::is_lock_failure(*sql)) {
      rehearsal.warnings.emplace_back(
          "a table on the target is in use, so the sink's DDL could not be tried to its end");
      return;
    }
    // If an object was left out, the refusal quotes its warning, and that has the remedy.
    const bool has_remedy = !refusal.remedy().empty() || !reshaper.warnings().empty();
    rehearsal.obstacles.push_back(
        fmt::format("{}{}", refusal.what(),
                    has_remedy ? "" : ". Mend that on the target, or add the table to the sink's `exclude`"));
  }
  for (std::string& warning : reshaper.warnings()) {
    const bool is_told = !rehearsal.obstacles.empty() && rehearsal.obstacles.back().find(warning) != std::string::npos;
    if (!is_told) rehearsal.warnings.push_back(std::move(warning));
  }
}

}  // namespace

// Closing the connection rolls the transaction back.
Rehearsal rehearse(const TargetOptions& options, const ExpectedLoad& load) {
  Connection target = connect_sink(options);
  Rehearsal rehearsal;
  check_own_tables(target, rehearsal);
  if (!rehearsal.obstacles.empty()) return rehearsal;
  if (!has_joined(target, options.sink)) {
    // Sinks open and migrate one at a time under these locks, and one that runs may have joined during the wait.
    target.execute("begin; set local lock_timeout = '30s'");
    lock_shared_objects(target);
    target.execute("select pg_advisory_xact_lock(hashtext('fanlog.built')); set local lock_timeout = '500ms'");
    rehearsal.is_first_load = !has_joined(target, options.sink);
  }
  check_tables(target, load.shape, rehearsal);
  if (!rehearsal.is_first_load) return rehearsal;
  check_encoding(target, load.source_encoding, rehearsal);
  if (rehearsal.obstacles.empty()) try_shape(target, options.sink, load, rehearsal);
  return rehearsal;
}

bool knows_sink(const TargetOptions& options) {
  Connection target = connect_sink(options);
  return has_table(target, "fanlog.sink") &&
         target.execute("select from fanlog.sink where name = $1", {options.sink}).rows() > 0;
}

}  // namespace fanlog::pg
