#include "tests/e2e/rig/concurrent_generator.h"

#include <algorithm>

#include "support/error.h"
#include "support/text/text.h"
#include "tests/harness/poll.h"
#include "tests/harness/tree.h"

namespace fanlog::test {
namespace {

// `deputy` is a member of `app`. `clerk` owns nothing, and only changes rows.
const std::vector<std::string> kRoles = {"app", "app", "deputy", "clerk"};
constexpr size_t kClerk = 3;

constexpr std::string_view kIsolationLevels[] = {"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"};

constexpr const char* kPrivileges = R"(
  ALTER DATABASE :"DBNAME" OWNER TO app;
  ALTER SCHEMA public OWNER TO app;
  ALTER DEFAULT PRIVILEGES FOR ROLE app, deputy GRANT ALL ON TABLES TO PUBLIC;
  ALTER DEFAULT PRIVILEGES FOR ROLE app, deputy GRANT ALL ON SEQUENCES TO PUBLIC;
  ALTER DEFAULT PRIVILEGES FOR ROLE app, deputy GRANT ALL ON SCHEMAS TO PUBLIC)";

// One at a time, as each may take others with it.
constexpr const char* kLeftovers = R"(
  SELECT format('ALTER TABLE %s DETACH PARTITION %s FINALIZE', inhparent::regclass, inhrelid::regclass)
  FROM pg_inherits WHERE inhdetachpending
  UNION ALL
  SELECT format('DROP INDEX %s', indexrelid::regclass) FROM pg_index JOIN pg_class ON oid = indexrelid
  WHERE NOT indisvalid AND relkind = 'i' AND relnamespace <> 'pg_toast'::regnamespace
  ORDER BY 1 LIMIT 1)";

const Database& with_privileges(const Database& database) {
  database.sql(kPrivileges);
  return database;
}

}  // namespace

void ConcurrentGenerator::create_roles(const PostgresServer& server) {
  server.admin().sql("CREATE ROLE app; CREATE ROLE deputy IN ROLE app; CREATE ROLE clerk");
}

ConcurrentGenerator::ConcurrentGenerator(const Database& source, const Database& twin, uint32_t seed)
    : lockstep_(with_privileges(source), with_privileges(twin), kRoles),
      maker_(lockstep_.twin.observer(), seed),
      states_(kRoles.size()) {
  constexpr int kFirstTables = 5;
  if (lockstep_.run(0, StatementMaker::prelude()) != Fate::Accepted) throw Error("{}", script());
  for (int tables = 0; tables < kFirstTables; ++tables) lockstep_.run(0, maker_.make_table());
}

std::string ConcurrentGenerator::make_statement(size_t session, Session& view) {
  maker_.look_through(view);
  while (true) {
    std::string sql = below(4) == 0 ? maker_.make_for_rivals() : maker_.make();
    const bool changes_rows = sql.starts_with("INSERT") || sql.starts_with("UPDATE") || sql.starts_with("DELETE");
    if (session == kClerk && !changes_rows) continue;
    const auto is_in_it = [&](const std::string& phrase) { return contains(sql, phrase); };
    if (std::none_of(avoided_.begin(), avoided_.end(), is_in_it)) return sql;
  }
}

void ConcurrentGenerator::step() {
  FANLOG_ASSERT(!has_raced_);
  size_t session = below(states_.size());
  if (session == waiter_) session = (session + 1) % states_.size();
  const State& state = states_[session];
  if (state.prepared || (state.in_transaction && below(4) == 0)) {
    end(session);
  } else if (!state.in_transaction && below(3) == 0) {
    begin(session);
  } else {
    // A query for the maker would fix a repeatable transaction's snapshot on the twin alone.
    run(session,
        make_statement(session, state.repeatable ? lockstep_.twin.observer() : lockstep_.twin.session(session)));
  }
  resume_waiter();
}

void ConcurrentGenerator::begin(size_t session) {
  const size_t level = below(std::size(kIsolationLevels));
  lockstep_.run(session, fmt::format("BEGIN ISOLATION LEVEL {}{}", kIsolationLevels[level],
                                     below(2) == 0 ? "; SELECT count(*) FROM anchor" : ""));
  states_[session] = {.in_transaction = true, .repeatable = level != 0, .guarded = below(2) == 0};
}

void ConcurrentGenerator::end(size_t session) {
  const bool was_prepared = std::exchange(states_[session], {}).prepared;
  const std::string_view verb = below(6) == 0 ? "ROLLBACK" : "COMMIT";
  if (was_prepared) {
    lockstep_.run(session, fmt::format("{} PREPARED 's{}'", verb, session));
    return;
  }
  const bool prepares = below(6) == 0;
  const Fate fate =
      lockstep_.run(session, prepares ? fmt::format("PREPARE TRANSACTION 's{}'", session) : std::string(verb));
  // A deferred constraint may wait for another session's rows.
  if (fate == Fate::Waiting) lockstep_.cancel(session);
  states_[session].prepared = prepares && fate == Fate::Accepted;
}

void ConcurrentGenerator::run(size_t session, const std::string& sql) {
  if (states_[session].guarded) lockstep_.run(session, "SAVEPOINT guard");
  const Fate fate = lockstep_.run(session, sql);
  if (fate != Fate::Waiting) return conclude(session, fate);
  if (!waiter_) {
    waiter_ = session;
    return;
  }
  lockstep_.cancel(session);
  conclude(session, Fate::Refused);
}

void ConcurrentGenerator::conclude(size_t session, Fate fate) {
  State& state = states_[session];
  if (state.guarded) {
    const bool keeps = fate == Fate::Accepted && below(8) != 0;
    lockstep_.run(session, keeps ? "RELEASE guard" : "ROLLBACK TO guard; RELEASE guard");
  } else if (state.in_transaction && fate == Fate::Refused) {
    lockstep_.run(session, "ROLLBACK");
    state = {};
  }
}

void ConcurrentGenerator::resume_waiter() {
  if (!waiter_) return;
  if (const Fate fate = lockstep_.resume(*waiter_); fate != Fate::Waiting) conclude(*std::exchange(waiter_, {}), fate);
}

void ConcurrentGenerator::come_to_rest() {
  const auto is_open = [](const State& state) { return state.in_transaction || state.prepared; };
  while (waiter_ || std::any_of(states_.begin(), states_.end(), is_open)) {
    if (const size_t session = below(states_.size()); session != waiter_ && is_open(states_[session])) end(session);
    resume_waiter();
  }
  Session& observer = lockstep_.source.observer();
  for (std::string sql; !(sql = observer.sql(kLeftovers)).empty();) {
    lockstep_.note(sql + ';');
    observer.query(sql);
    if (!has_raced_) lockstep_.twin.observer().query(sql);
  }
}

void ConcurrentGenerator::race() {
  come_to_rest();
  SessionGroup& group = lockstep_.source;
  std::vector<std::vector<std::string>> transactions;
  for (size_t session = 0; session < kRoles.size(); ++session) {
    if (!has_raced_) {
      group.session(session).query(
          "RESET SESSION AUTHORIZATION; SET deadlock_timeout = '200ms'; SET SESSION AUTHORIZATION " + kRoles[session]);
    }
    std::vector<std::string>& statements = transactions.emplace_back();
    statements.push_back(fmt::format("BEGIN ISOLATION LEVEL {}", kIsolationLevels[below(std::size(kIsolationLevels))]));
    for (size_t left = 1 + below(2); left > 0; --left) statements.push_back(make_statement(session, group.observer()));
    statements.emplace_back("COMMIT");
    lockstep_.note(fmt::format("/* {}, racing */ {};", session, join(statements, "; ")));
  }
  has_raced_ = true;
  for (size_t session = 0; session < kRoles.size(); ++session) group.send(session, transactions[session]);
  for (size_t session = 0; session < kRoles.size(); ++session) {
    SessionGroup::Result result;
    eventually([&] { return (result = group.settle(session)).fate != Fate::Waiting; }, "the race to end");
    if (result.fate != Fate::Refused) continue;
    note(fmt::format("session {}: {}", session, result.text.substr(0, result.text.find('\n'))));
    if (contains(result.text, "fanlog") || contains(result.text, "publication") || contains(result.text, "publishes") ||
        group.blames_stranger(result.text)) {
      throw Error("Fanlog made the source refuse the transaction of session {}:\n{}", session, result.text);
    }
  }
}

}  // namespace fanlog::test
