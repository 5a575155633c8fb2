#include "sink/postgres/load/index_builds.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "sink/postgres/preflight.h"
#include "sink/postgres/session.h"
#include "support/log.h"

namespace fanlog::pg {
namespace {

// A load has as many connections for its rows, which are closed by now.
constexpr size_t kMostBuildsAtOnce = 3;

// The server ends a build soon after the sink has died, where the platform lets it notice. A wait for a lock blocks no
// reader, and lasts long enough for the server to cancel an autovacuum of the new rows.
constexpr const char* kBuildSettings = R"(
  do $$ begin set client_connection_check_interval = '500ms'; exception when invalid_parameter_value then null; end $$;
  set synchronous_commit = off;
  select set_config('lock_timeout', (setting::int8 + 1000)::text, false) from pg_settings where name = 'deadlock_timeout')";

}  // namespace

// The size of `shared_buffers` is the only sign of the server's memory, of which it is usually a quarter.
void allow_memory_for_indexes(Connection& connection, size_t builds) {
  connection.execute(R"(
    select set_config(name, greatest(setting::int8, least(total_kb / 4, 2097151) / $1)::text, false)
    from pg_settings, (select pg_size_bytes(current_setting('shared_buffers')) / 1024) as buffers (total_kb)
    where name = 'maintenance_work_mem' and source = 'default')",
                     {std::to_string(builds)});
}

std::vector<bool> build_side_by_side(const TargetOptions& options, const std::vector<std::string>& statements) {
  const size_t at_once = std::min(kMostBuildsAtOnce, statements.size());
  std::vector<std::atomic<bool>> is_built(statements.size());
  std::atomic<size_t> next = 0;
  const auto build = [&] {
    try {
      Connection connection = connect_sink(options);
      quiet_triggers(connection);
      connection.execute(kBuildSettings);
      allow_memory_for_indexes(connection, at_once);
      for (size_t i = next++; i < statements.size(); i = next++) {
        connection.execute("begin");
        lock_side_transaction(connection, options.sink);
        connection.execute(statements[i]);
        connection.execute("commit");
        is_built[i] = true;
      }
    } catch (const Error& trouble) {
      log::info("a further connection builds no more indexes: {}", trouble.what());
    }
  };
  std::vector<std::future<void>> builders;
  while (builders.size() < at_once) builders.push_back(std::async(std::launch::async, build));
  for (std::future<void>& builder : builders) builder.get();
  return {is_built.begin(), is_built.end()};
}

}  // namespace fanlog::pg
