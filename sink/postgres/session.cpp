#include "sink/postgres/session.h"

#include <utility>

#include "support/text/text.h"

namespace fanlog::pg {
namespace {

// A backend advertises 64 subtransactions. Beyond that, readers must look each one up in pg_subtrans.
constexpr unsigned kManySavepoints = 48;

std::string planner_settings(Planner planner, std::string_view scope) {
  const auto settings = [&](std::string_view scans, std::string_view loops, std::string_view cache) {
    return fmt::format(
        "set {0} enable_seqscan = {1}; set {0} enable_bitmapscan = {1}; set {0} enable_nestloop = {2}; "
        "set {0} plan_cache_mode = {3}",
        scope, scans, loops, cache);
  };
  if (planner == Planner::ByIndex) return settings("off", "on", "force_generic_plan");
  if (planner == Planner::ByRange) return settings("off", "off", "force_generic_plan");
  if (planner == Planner::ByScan) return settings("on", "off", "force_custom_plan");
  return settings("default", "default", "default");
}

}  // namespace

// Hosted services grant the right to set session_replication_role in their own ways, some only for SET and not for
// set_config, so the only test is to try. The handler keeps a refusal out of the server's log. The setting may also be
// the role's default.
bool quiet_triggers(Connection& connection) {
  return connection
      .execute(R"(
    do $$ begin set session_replication_role = replica; exception when insufficient_privilege then null; end $$;
    select current_setting('session_replication_role') = 'replica')")
      .boolean();
}

Session::Session(Connection& connection) : connection_(connection), has_quiet_triggers_(quiet_triggers(connection)) {
  durable_commit_ = connection_.execute("show synchronous_commit").string();
  if (durable_commit_ == "off") durable_commit_ = "local";
  connection_.execute(
      fmt::format("set {} = 'on'; set synchronous_commit = off; set jit = off; "
                  "set enable_indexscan = on; set enable_tidscan = on; {}",
                  kApplyingSetting, planner_settings(Planner::ByIndex, "session")));
}

void Session::begin() {
  FANLOG_ASSERT(!in_transaction_);
  in_transaction_ = true;
  savepoints_ = 0;
  defer("begin");
  // Deferrable keys are checked by triggers. If those are active, the checks are deferred to the commit, because the
  // source's rows may violate such a key in the middle of a transaction.
  if (!has_quiet_triggers_) defer("set constraints all deferred");
}

void Session::check_deferred_constraints() {
  if (!has_quiet_triggers_) defer("set constraints all immediate; set constraints all deferred");
}

void Session::guard_readers() {
  if (const std::string statement = guard_ ? guard_() : ""; !statement.empty()) defer(statement);
}

void Session::commit() {
  FANLOG_ASSERT(in_transaction_);
  execute("commit");
  in_transaction_ = false;
  planner_ = Planner::ByIndex;
}

void Session::commit_durably(const std::string& write) {
  begin();
  defer("set local synchronous_commit = " + quote_text(durable_commit_));
  defer(write);
  commit();
  wal_end_ = "0/0";
}

// The server's WAL writer flushes asynchronous commits by itself within a fraction of a second. Only a commit can wait
// for a synchronous standby, however. Some hosted services refuse these functions.
bool Session::has_flushed_earlier_commits() {
  FANLOG_ASSERT(!in_transaction_);
  if (!may_look_at_wal_) return false;
  try {
    const Result found = connection_.execute_prepared(
        "select pg_current_wal_flush_lsn() >= $1::pg_lsn and "
        "($2::text = 'local' or current_setting('synchronous_standby_names') = ''), pg_current_wal_insert_lsn()",
        {wal_end_.empty() ? Parameter() : Parameter(wal_end_), durable_commit_});
    wal_end_ = found.string(0, 1);
    return found.boolean();
  } catch (const SqlError&) {
    may_look_at_wal_ = false;
    return false;
  }
}

void Session::defer(std::string_view sql) {
  deferred_.append(sql);
  deferred_ += ';';
}

Result Session::execute(std::string_view sql) {
  deferred_.append(sql);
  return connection_.execute(std::exchange(deferred_, {}));
}

std::vector<Result> Session::execute_each(std::string_view sql) {
  deferred_.append(sql);
  return connection_.execute_each(std::exchange(deferred_, {}));
}

Connection& Session::connection() {
  if (!deferred_.empty()) execute("");
  return connection_;
}

void Session::plan(Planner planner) {
  FANLOG_ASSERT(in_transaction_);
  if (planner_ != planner) defer(planner_settings(planner, "local"));
  planner_ = planner;
}

const std::string& Session::prepare(const std::vector<std::string>& parameter_types, const std::string& sql) {
  std::string definition = (parameter_types.empty() ? "" : "(" + join(parameter_types, ", ") + ")") + " as " + sql;
  auto found = prepared_.find(definition);
  if (found == prepared_.end()) {
    std::string name = fmt::format("fanlog_{}", prepared_.size());
    execute("prepare " + name + definition);
    found = prepared_.emplace(std::move(definition), std::move(name)).first;
  }
  return found->second;
}

void Session::forget_prepared() {
  connection().forget_prepared();
  if (!prepared_.empty()) execute("deallocate all");
  prepared_.clear();
}

void Session::set_savepoint(std::string_view name) {
  ++savepoints_;
  defer(fmt::format("savepoint {}", name));
}

void Session::release_savepoint(std::string_view name) { defer(fmt::format("release {}", name)); }

void Session::roll_back_savepoint(std::string_view name) {
  execute(fmt::format("rollback to {0}; release {0}", name));
  planner_.reset();
}

bool Session::has_many_savepoints() const { return savepoints_ >= kManySavepoints; }

}  // namespace fanlog::pg
