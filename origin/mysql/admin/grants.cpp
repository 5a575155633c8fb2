#include "origin/mysql/admin/grants.h"

#include <functional>

namespace fanlog::mysql_source {
namespace {

// The server checks privileges first, so any other refusal shows that they are there.
bool is_allowed(const std::function<void()>& attempt) {
  try {
    attempt();
    return true;
  } catch (const mysql::SqlError& refusal) {
    return refusal.kind() != ErrorKind::Denied;
  }
}

// It asks, as no replica and without waiting for more, for a file of the log that does not exist.
void ask_for_log(mysql::Connection connection) {
  constexpr uint8_t kBinlogDump = 0x12;
  std::string request(10, '\0');
  request[0] = 4;  // This is the offset.
  request[4] = 1;  // This is the flag for not waiting.
  connection.send_command(kBinlogDump, request + "fanlog-check");
  connection.read_packet();
}

std::string account_of(mysql::Connection& source) {
  const std::string account = source.execute("select current_user()").string();
  const size_t at = account.rfind('@');
  return mysql::quote_name(account.substr(0, at)) + '@' + mysql::quote_name(account.substr(at + 1));
}

}  // namespace

Privileges try_privileges(AdminConnection& admin) {
  const std::string& database = admin.source.url().database;
  const std::string any_table = mysql::quote_name(database.empty() ? "fanlog check" : database, "fanlog check");
  const auto may_run = [&](const std::string& sql) { return is_allowed([&] { admin.source.execute(sql); }); };
  return {.reads_log = is_allowed([&] { ask_for_log(admin.connect_again()); }),
          .sees_log_position = may_run("show binary logs"),
          .selects = may_run("select 1 from " + any_table),
          .locks_tables = may_run(fmt::format("lock tables {} read; unlock tables", any_table))};
}

std::string grant_on_server(mysql::Connection& source, std::string_view privileges) {
  return fmt::format("GRANT {} ON *.* TO {};", privileges, account_of(source));
}

std::string grant_on_tables(mysql::Connection& source, std::string_view privileges) {
  const std::string& database = source.url().database;
  if (database.empty()) return grant_on_server(source, privileges);
  return fmt::format("GRANT {} ON {}.* TO {};", privileges, mysql::quote_name(database), account_of(source));
}

std::string setup_script(const SourceOptions& options) {
  AdminConnection admin(options.url);
  return fmt::format(R"(-- The user reads the binary log and its position.
{}
-- It reads whole tables for loads and audits, and may hold up a table's writers for a moment as a read begins.
{}
)",
                     grant_on_server(admin.source, "REPLICATION SLAVE, REPLICATION CLIENT"),
                     grant_on_tables(admin.source, "SELECT, LOCK TABLES"));
}

}  // namespace fanlog::mysql_source
