#include "origin/mysql/admin/admin_connection.h"

#include "support/text/text.h"

namespace fanlog::mysql_source {
namespace {

constexpr std::chrono::seconds kPatienceOfCommand{60};

mysql::Connection connect_to_host(const std::string& url, size_t host) {
  mysql::Connection connection(url, {.host = host, .uses_database = false});
  connection.limit_silence(kPatienceOfCommand);
  // The application's statements queue behind DDL that waits for this session, so nothing here may wait for long.
  connection.execute("set lock_wait_timeout = 1");
  return connection;
}

mysql::Connection connect_to_first(const std::string& url, size_t& host) {
  std::vector<std::string> failures;
  for (const size_t hosts = mysql::parse_url(url).hosts.size(); host < hosts; ++host) {
    try {
      return connect_to_host(url, host);
    } catch (const Unavailable& failure) {
      if (hosts == 1) throw;
      failures.emplace_back(failure.what());
    } catch (const mysql::SqlError& refusal) {
      throw Error(Remedy("Create that user on the server, or correct the URL's user and password"), "{}",
                  refusal.what());
    }
  }
  throw Unavailable("{}", join(failures, "; "));
}

}  // namespace

AdminConnection::AdminConnection(const std::string& source_url)
    : url(source_url), source(connect_to_first(url, host)) {}

mysql::Connection AdminConnection::connect_again() const { return connect_to_host(url, host); }

SourceDialect AdminConnection::dialect() const {
  return {.kind = source.is_mariadb() ? SourceKind::MariaDb : SourceKind::Mysql,
          .default_schema = source.url().database};
}

}  // namespace fanlog::mysql_source
