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
  const bool is_lax = statement.blank_labels > 0;
  if (is_lax) run(set_mode(""));
  std::vector<mysql::Result> results;
  try {
    results = run_each(statement.sql);
  } catch (const mysql::SqlError&) {
    if (is_lax) run(set_strict_mode());
    throw;
  }
  mysql::Result sum = std::move(results.back());
  results.pop_back();
  for (const mysql::Result& result : results) {
    sum.affected += result.affected;
    sum.warnings += result.warnings;
  }
  if (sum.warnings > statement.blank_labels) {
    const mysql::Result warnings = run("show warnings");
    throw Error(
        Remedy("Give the target's column the type that `fanlog plan` shows"), "the server would change a value{}",
        warnings.rows() == 0
            ? ""
            : ": " + mysql::without_values(static_cast<unsigned>(warnings.integer(0, 1)), warnings.string(0, 2)));
  }
  if (is_lax) run(set_strict_mode());
  return sum;
}

void Session::run_standard_sql(std::string_view sql) {
  run(set_mode(",STRICT_ALL_TABLES,ANSI_QUOTES"));
  try {
    run(sql);
  } catch (const mysql::SqlError&) {
    run(set_strict_mode());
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
