#include "sink/mysql/session.h"

#include "support/bytes.h"

namespace fanlog::mysql_sink {
namespace {

constexpr std::string_view kLaxMode = "NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION,ALLOW_INVALID_DATES";

// Under READ COMMITTED no gap is locked, and a table that another session has just made can be written. The optimiser's
// limits are lifted so that a long list of keys is still looked up in the index.
constexpr std::string_view kWriterSettings =
    "set session transaction isolation level read committed; set foreign_key_checks = 0, unique_checks = 1, "
    "sql_notes = 1, lock_wait_timeout = 2, innodb_lock_wait_timeout = 5";
// Only an administrator may set max_error_count on MySQL. Warnings are counted whatever it is.
constexpr std::string_view kWriterOnMariadb =
    "max_error_count = 8, in_predicate_conversion_threshold = 0, system_versioning_alter_history = keep";
constexpr std::string_view kWriterOnMysql = "range_optimizer_max_mem_size = 0";

std::string set_mode(std::string_view more) { return fmt::format("set sql_mode = '{}{}'", kLaxMode, more); }
std::string set_strict_mode() { return set_mode(",STRICT_ALL_TABLES"); }

}  // namespace

Session::Session(const TargetOptions& options)
    : options_(options),
      connection_(options.url, {.application_name = "fanlog_" + options.sink, .interrupted = options.interrupted}),
      place_(fmt::format("the database {}", connection_.url().database)) {
  const mysql::Result facts =
      run(fmt::format("{}, {}; {}; select @@lower_case_table_names, @@explicit_defaults_for_timestamp", kWriterSettings,
                      is_mariadb() ? kWriterOnMariadb : kWriterOnMysql, set_strict_mode()));
  if (connection_.url().database.empty()) {
    throw UsageError(Remedy("Write it as mysql://user@host/database"), "the target of sink {} names no database",
                     options.sink);
  }
  ignores_case_ = facts.integer(0, 0) != 0;
  // The server would otherwise give a table's first TIMESTAMP column an ON UPDATE that nobody has asked for.
  if (!facts.boolean(0, 1)) run("set explicit_defaults_for_timestamp = 1");
}

std::vector<mysql::Result> Session::run_each(std::string_view sql) {
  try {
    return connection_.execute_each(sql);
  } catch (const mysql::SqlError& error) {
    if (!error.is_about_lock()) throw;
    throw Unavailable(Remedy("End that session's transaction; SHOW PROCESSLIST lists the sessions"),
                      "another session holds a lock that the sink needs");
  }
}

mysql::Result Session::write(const Statement& statement) {
  if (statement.blank_labels == 0) return write_in_present_mode(statement);
  mysql::Result result;
  in_mode("", [&] { result = write_in_present_mode(statement); });
  return result;
}

mysql::Result Session::write_in_present_mode(const Statement& statement) {
  std::vector<mysql::Result> results = run_each(statement.sql);
  mysql::Result sum = std::move(results.back());
  results.pop_back();
  for (const mysql::Result& result : results) {
    sum.affected += result.affected;
    sum.warnings += result.warnings;
  }
  if (sum.warnings <= statement.blank_labels) return sum;
  const mysql::Result warnings = run("show warnings");
  throw Error(Remedy("Give the target's column the type that `fanlog plan` shows"), "the server would change a value{}",
              warnings.rows() == 0
                  ? ""
                  : ": " + mysql::without_values(static_cast<unsigned>(warnings.integer(0, 1)), warnings.string(0, 2)));
}

void Session::run_standard_sql(std::string_view sql) {
  in_mode(",STRICT_ALL_TABLES,ANSI_QUOTES", [&] { run(sql); });
}

// The journal goes on with this session after a refusal, and its DDL would cut values unless the mode is strict again.
void Session::in_mode(std::string_view mode, const std::function<void()>& work) {
  run(set_mode(mode));
  try {
    work();
  } catch (const Error& trouble) {
    if (trouble.kind() != ErrorKind::Unavailable) run(set_strict_mode());
    throw;
  }
  run(set_strict_mode());
}

Session& Session::side() {
  if (!side_) side_ = std::make_unique<Session>(options_);
  return *side_;
}

// The servers' catalogs differ in how they list collations, so this tries the name.
bool Session::has_collation(const std::string& name) {
  const auto [known, is_new] = collations_.try_emplace(name, true);
  try {
    if (is_new)
      run(fmt::format("do convert('' using {}) collate {}", quote_name(name.substr(0, name.find('_'))),
                      quote_name(name)));
  } catch (const mysql::SqlError&) {
    known->second = false;
  }
  return known->second;
}

std::string hex_literal(std::string_view bytes) { return "x'" + to_hex(bytes) + '\''; }

}  // namespace fanlog::mysql_sink
