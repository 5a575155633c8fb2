#include "tests/mysql_e2e/chaos/fragile_mysql.h"

#include <csignal>

#include "support/error.h"
#include "tests/harness/mysql/mysql_session.h"

namespace fanlog::test {
namespace {

Chaos::Blow refuse_mysql_logins(const std::string& node, const MysqlDatabase& database) {
  MysqlSession session(database);
  session.sql(fmt::format("ALTER USER {} ACCOUNT LOCK", node));
  for (const auto& id : session.query("SELECT id FROM information_schema.processlist WHERE user = '" + node + "'")) {
    try {
      session.sql("KILL " + *id[0]);
    } catch (const Error& refusal) {
      if (!contains(refusal.what(), "Unknown thread")) throw;
    }
  }
  return {"refuse the logins of " + node, {node, "locked"}, [database, node] {
            database.sql(fmt::format("ALTER USER {} ACCOUNT UNLOCK", node));
          }};
}

Chaos::Blow lock_mysql_target(const std::string& sink, const MysqlDatabase& database) {
  auto session = std::make_shared<MysqlSession>(database);
  try {
    session->sql("SET lock_wait_timeout = 3, innodb_lock_wait_timeout = 3; BEGIN; SELECT * FROM ledger FOR UPDATE");
  } catch (const Error&) {
    // A sink that is frozen in a transaction keeps its own locks.
    return {"find a row of " + sink + " locked already", {sink, "lock"}, [] {}};
  }
  return {"lock a row of " + sink, {sink, "lock"}, [session]() mutable { session.reset(); }};
}

// A reader can meet a table that a load has swapped in since its snapshot began, and then reads again.
std::string read_despite_swaps(MysqlSession& session, const std::string& query) {
  while (true) {
    try {
      return session.sql(query);
    } catch (const Error& error) {
      if (!contains(error.what(), "ERROR 1412") && !contains(error.what(), "ERROR 1213")) throw;
    }
  }
}

}  // namespace

Chaos::Login FragileMysql::add_login(const std::string& server_name, const std::string& node,
                                     const MysqlDatabase& database) {
  database.sql(fmt::format("CREATE USER {0}; GRANT ALL ON *.* TO {0}", node));
  return {.server = server_name, .deal = [this, database](Chaos::Kind kind, const std::string& victim) {
            return deal(kind, victim, database);
          }};
}

Chaos::Blow FragileMysql::deal(Chaos::Kind kind, const std::string& node, const MysqlDatabase& database) {
  if (kind == Chaos::Kind::RefuseLogins) return refuse_mysql_logins(node, database);
  if (kind == Chaos::Kind::LockTarget) return lock_mysql_target(node, database);
  // The thread that sends the log cannot be frozen by itself.
  if (kind == Chaos::Kind::FreezeWalsender) {
    send(SIGSTOP);
    return {"freeze the server", {node, std::to_string(port())}, [this] { send(SIGCONT); }};
  }
  ++changes_;
  crash();
  return {"crash", {node, std::to_string(port())}, [this] {
            start();
            ++changes_;
          }};
}

void FragileMysql::use(int& seen, const std::function<void()>& work) const {
  const int before = std::exchange(seen, changes_);
  try {
    work();
  } catch (const Error&) {
    if (before % 2 == 0 && before == changes_) throw;
  }
}

Observer::Query FragileMysql::query_on(const MysqlDatabase& database) const {
  return [this, database, session = std::shared_ptr<MysqlSession>(), seen = 0](const std::string& query) mutable {
    std::optional<std::string> result;
    use(seen, [&] {
      std::shared_ptr<MysqlSession> used = session ? std::move(session) : std::make_shared<MysqlSession>(database);
      result = read_despite_swaps(*used, query);
      session = std::move(used);
    });
    return result;
  };
}

}  // namespace fanlog::test
