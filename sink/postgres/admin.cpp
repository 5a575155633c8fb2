#include "sink/postgres/admin.h"

#include <fmt/format.h>

#include <utility>

#include "sink/postgres/conflicts/conflict_tables.h"
#include "sink/postgres/ddl/reshaper.h"
#include "sink/postgres/load/staging.h"
#include "sink/postgres/preflight.h"
#include "sink/postgres/records.h"
#include "sink/postgres/refusals.h"
#include "sink/postgres/withholding.h"
#include "sink/postgres/writes/advice.h"
#include "sink/postgres/writes/postgres_writes.h"

namespace fanlog {

std::vector<std::string> check_postgres_target(const TargetOptions& options) {
  std::vector<std::string> findings;
  try {
    pg::Connection connection = pg::connect_sink(options);
    for (const pg::Obstacle& obstacle : pg::find_obstacles(connection, options.sink))
      findings.emplace_back(obstacle.error.what());
  } catch (const Error& error) {
    findings.push_back(fmt::format(
        "cannot reach the target: {}; start its server, create the database, let the role log in or correct `target`",
        error.what()));
  }
  return findings;
}

std::vector<std::string> advise_on_postgres_target(const TargetOptions& options, uint32_t apply_connections,
                                                   const Rules& rules) {
  pg::Connection connection = pg::connect_sink(options);
  std::vector<std::string> advice = pg::find_advice(connection);
  if (auto shortage = pg::advise_on_connections(connection, apply_connections)) advice.push_back(std::move(*shortage));
  for (std::string& note : pg::advise_on_writes(connection, rules)) advice.push_back(std::move(note));
  return advice;
}

bool postgres_target_awaits_objects(const TargetOptions& options) {
  pg::Connection connection = pg::connect_sink(options);
  pg::require_no_unanswered_writes(connection, options.sink);
  return pg::is_withholding(connection, options.sink);
}

std::string target_setup_script(const TargetOptions& options) {
  pg::Connection connection = pg::connect_sink(options);
  return pg::setup_script(connection, options.sink);
}

ConflictPage read_postgres_conflicts(const TargetOptions& options, uint64_t after) {
  pg::Connection connection = pg::connect_sink(options);
  connection.execute("begin isolation level repeatable read, read only");
  pg::ConflictTables tables(connection);
  return sql::ConflictLog(tables, options.sink).read(after);
}

void teardown_postgres_target(const TargetOptions& options) {
  doing("remove the sink's objects", nullptr, [&] {
    pg::Connection connection = pg::connect_sink(options);
    pg::lock_sink(connection, options.sink);
    pg::lock_shared_objects(connection);
    if (!pg::has_own_schema(connection)) return;
    connection.execute("begin");
    pg::tear_down_writes(connection, options.sink);
    pg::Staging(connection, options.sink).drop_stale(connection, Shape{});
    Reshaper::teardown(connection, options.sink);
    pg::ConflictTables conflict_tables(connection);
    sql::ConflictLog(conflict_tables, options.sink).remove();
    pg::Records::remove(connection, options.sink);
    connection.execute("commit");
    pg::drop_own_schema_if_empty(connection);
  });
}

}  // namespace fanlog
