#include "sink/mysql/preflight.h"

#include <array>

#include "sink/mysql/ddl/alteration.h"
#include "sink/mysql/ddl/declaration.h"
#include "sink/mysql/ddl/table_changer.h"
#include "sink/mysql/own_tables.h"
#include "sink/mysql/redo_log.h"
#include "support/mysql/url.h"
#include "support/text/text.h"

namespace fanlog::mysql_sink {
namespace {

constexpr int kOldestMysql = 80023;
constexpr int kOldestMariadb = 100600;
constexpr unsigned kReadOnly = 1290;

struct Probe {
  std::string_view privilege;
  std::string_view sql;
};

// Roles and patterns make grants hard to read. But the server checks a statement's privileges before it looks for its
// table, and each of these fails on a table that does not exist.
constexpr std::array<Probe, 9> kProbes{{
    {"SELECT", "select 1 from _fanlog_absent"},
    {"INSERT", "insert into _fanlog_absent values ()"},
    {"UPDATE", "update _fanlog_absent set a = 1"},
    {"DELETE", "delete from _fanlog_absent"},
    {"CREATE", "create table _fanlog_absent_too like _fanlog_absent"},
    {"ALTER", "alter table _fanlog_absent add a int"},
    {"DROP", "drop table _fanlog_absent"},
    {"CREATE VIEW", "create view _fanlog_absent_too as select 1 from _fanlog_absent"},
    // Without this privilege the sink would not see the triggers that it has to refuse.
    {"TRIGGER", "create trigger _fanlog_absent before insert on _fanlog_absent for each row do 0"},
}};

// In GRANT, a database's name is a pattern.
std::string grant(const std::string& privileges, const std::string& database, const std::string& account) {
  std::string pattern;
  for (const char letter : database)
    pattern.append(letter == '_' || letter == '%' || letter == '\\' ? "\\" : "") += letter;
  return fmt::format("GRANT {} ON {}.* TO {}", privileges, quote_name(pattern), account);
}

void probe_privileges(Session& session, std::vector<std::string>& obstacles) {
  std::vector<std::string> lacking;
  bool is_read_only = false;
  for (const Probe& probe : kProbes) {
    try {
      session.run(probe.sql);
    } catch (const mysql::SqlError& error) {
      if (error.number() == mysql::code::kTableDenied) lacking.emplace_back(probe.privilege);
      is_read_only = is_read_only || error.number() == kReadOnly;
    }
  }
  if (is_read_only)
    obstacles.emplace_back("the server is read-only. Run SET GLOBAL read_only = 0, or name another in `target`");
  if (lacking.empty()) return;
  const std::string account = session.run("select current_user()").string();
  const size_t at = account.rfind('@');
  obstacles.push_back(fmt::format("the account {} lacks privileges. As an administrator, run: {}", account,
                                  grant(join(lacking, ", "), session.connection().url().database,
                                        quote_text(account.substr(0, at)) + '@' + quote_text(account.substr(at + 1)))));
}

// Stands in for the sink's own tables in a database that has none.
class EmptyLedgerStore final : public sql::LedgerStore {
 public:
  std::vector<Entry> read_entries() override { return {}; }
  void put_entry(const Entry& /*entry*/) override {}
  void erase_entry(TableId /*table*/) override {}
  std::map<std::string, std::string> others_tables() override { return {}; }
};

// DDL cannot be rolled back here, so a new table is tried as a temporary one.
class TrialRunner final : public sql::StepRunner {
 public:
  TrialRunner(Session& session, const std::string& sink) : session_(session), sink_(sink) {}

  const sql::Dialect& dialect() const override { return mysql_sink::dialect(session_.ignores_case_of_tables()); }
  const std::string& place() const override { return session_.place(); }

  std::map<std::string, std::string> find_objects(const std::vector<std::string>& names) override {
    return find_tables(session_, names);
  }

  bool run(const sql::Step& step, const TableView* view, const ShapeContext& context) override {
    if (step.action != sql::Step::Action::Create && step.action != sql::Step::Action::Adopt) return false;
    require_usable_names(*view, sink_);
    TableSpec table = declare_table(*view, flavour_of(session_));
    if (step.action == sql::Step::Action::Adopt)
      return require_adoptable(session_, sql::table_name(*view), table, context, sink_);
    std::erase_if(table.indexes, [](const IndexSpec& index) { return index.kind >= IndexSpec::Kind::Fulltext; });
    try {
      if (may_try_) {
        explain_refusal(sink_, [&] {
          session_.run(fmt::format("create temporary table _fanlog_trial {}; drop temporary table _fanlog_trial",
                                   table.definition()));
        });
      }
    } catch (const mysql::SqlError& error) {
      if (error.kind() != ErrorKind::Denied) throw;
      may_try_ = false;
    }
    return false;
  }

 private:
  Session& session_;
  const std::string& sink_;
  // The sink itself needs no CREATE TEMPORARY TABLES.
  bool may_try_ = true;
};

}  // namespace

void require_known_server(Session& session) {
  if (session.connection().server_version() >= (session.is_mariadb() ? kOldestMariadb : kOldestMysql)) return;
  throw Error(Remedy("Upgrade it"), "the target's server is older than {}",
              session.is_mariadb() ? "MariaDB 10.6" : "MySQL 8.0.23");
}

std::vector<std::string> find_obstacles(const TargetOptions& options) {
  std::vector<std::string> obstacles;
  try {
    Session session(options);
    require_known_server(session);
    probe_privileges(session, obstacles);
    if (session.run("select @@log_bin and @@sql_log_bin and @@binlog_format = 'STATEMENT'").boolean()) {
      obstacles.emplace_back(
          "the server logs statements, which it cannot do under READ COMMITTED. Set binlog_format = ROW");
    }
    if (obstacles.empty()) OwnTables(session, options.sink).is_installed();
  } catch (const Error& error) {
    obstacles.emplace_back(error.what());
  }
  return obstacles;
}

std::vector<std::string> give_advice(const TargetOptions& options) {
  Session session(options);
  if (syncs_each_commit(session)) return {};
  return {
      "the server does not sync each commit, so the sink may pause for up to a second before it frees its queue. "
      "To avoid that, set innodb_flush_log_at_trx_commit = 1, and with a binary log sync_binlog = 1"};
}

Rehearsal rehearse(const TargetOptions& options, const ExpectedLoad& load) {
  Session session(options);
  OwnTables own_tables(session, options.sink);
  const bool is_installed = own_tables.is_installed();
  if (is_installed && !own_tables.records().empty()) {
    Rehearsal rehearsal;
    const sql::Ledger ledger(own_tables, options.sink);
    for (const auto& [id, built] : ledger.tables()) {
      try {
        if (!built.released && !built.is_view()) require_writable(session, built.live.name);
      } catch (const ErrorOf<ErrorKind::Denied>& obstacle) {
        rehearsal.obstacles.emplace_back(obstacle.what());
      } catch (const mysql::SqlError&) {
        // The sink may be about to create or rename the table.
      }
    }
    return rehearsal;
  }
  EmptyLedgerStore nothing;
  sql::Ledger ledger(is_installed ? static_cast<sql::LedgerStore&>(own_tables) : nothing, options.sink);
  TrialRunner runner(session, options.sink);
  sql::Reshaper reshaper(runner, ledger);
  const ShapeContext context = load.context();
  reshaper.reshape(load.shape, context, reshaper.find_scope(load.shape, context));
  return {.is_first_load = true, .refuses_negative_zero = session.is_mariadb()};
}

std::string setup_script(const TargetOptions& options) {
  const mysql::Url url = mysql::parse_url(options.url);
  const std::string account = quote_text(url.user.empty() ? "fanlog" : url.user) + "@'%'";
  std::vector<std::string> privileges;
  privileges.reserve(kProbes.size());
  for (const Probe& probe : kProbes) privileges.emplace_back(probe.privilege);
  return fmt::format(
      "-- Run this as an administrator of the target's server. If the account is new, set its password with ALTER "
      "USER, and\n"
      "-- add ACCOUNT UNLOCK.\nCREATE DATABASE IF NOT EXISTS {};\nCREATE USER IF NOT EXISTS {} ACCOUNT LOCK;\n{};\n",
      quote_name(url.database), account, grant(join(privileges, ", "), url.database, account));
}

}  // namespace fanlog::mysql_sink
