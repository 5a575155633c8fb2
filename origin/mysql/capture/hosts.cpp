#include "origin/mysql/capture/hosts.h"

#include "origin/mysql/capture/server_log.h"
#include "support/crypto.h"
#include "support/text/text.h"

namespace fanlog::mysql_source {

std::unique_ptr<mysql::Connection> connect_to_host(const SourceOptions& options, size_t host, std::stop_token stop) {
  return std::make_unique<mysql::Connection>(
      options.url, mysql::ConnectionOptions{.application_name = "fanlog_" + options.name,
                                            .interrupted = [stop = std::move(stop)] { return stop.stop_requested(); },
                                            .host = host,
                                            .uses_database = false});
}

std::unique_ptr<mysql::Connection> connect_for_inquiries(const SourceOptions& options, size_t host,
                                                         std::stop_token stop) {
  std::unique_ptr<mysql::Connection> connection = connect_to_host(options, host, std::move(stop));
  connection->limit_silence(std::chrono::seconds(12));
  return connection;
}

HostConnection choose_host(const SourceOptions& options, uint64_t present_log, const std::stop_token& stop) {
  const size_t hosts = mysql::parse_url(options.url).hosts.size();
  if (hosts == 1) return {0, connect_for_inquiries(options, 0, stop)};
  HostConnection best;
  std::pair<bool, bool> best_rank;
  std::vector<std::string> failures;
  for (size_t host = 0; host < hosts && best_rank != std::pair(true, true); ++host) {
    try {
      std::unique_ptr<mysql::Connection> connection = connect_for_inquiries(options, host, stop);
      const std::pair rank(!connection->execute("select @@global.read_only").boolean(),
                           log_identity(*connection) == present_log);
      if (best.connection && rank <= best_rank) continue;
      best = {host, std::move(connection)};
      best_rank = rank;
    } catch (const Error& failure) {
      failures.emplace_back(failure.cause());
    }
  }
  if (!best.connection) throw Unavailable("none of its hosts can be used: {}", join(failures, "; "));
  return best;
}

bool has_better_host(const SourceOptions& options, size_t host, uint64_t present_log, const std::stop_token& stop) {
  try {
    return choose_host(options, present_log, stop).host != host;
  } catch (const Unavailable&) {
    return false;
  }
}

// A lock's name has 64 characters at most. Origins of one name may read different databases of a server.
bool try_lock_origin(mysql::Connection& connection, const std::string& origin) {
  const Hash hash = hash_of(origin + ' ' + connection.url().database);
  const std::string name = fmt::format("fanlog_{:.40}_{}", origin, to_hex(view(hash).substr(0, 4)));
  // The server takes a moment to notice an origin that has just stopped.
  return connection.execute(fmt::format("select get_lock({}, 2)", mysql::quote_text(name))).boolean();
}

}  // namespace fanlog::mysql_source
