#include "tests/e2e/rig/lockstep.h"

#include <algorithm>
#include <chrono>

#include "support/error.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

// Fanlog gives up a lock that it cannot get far sooner than this.
constexpr auto kLongestWait = 8s;

std::string summary(const SessionGroup::Result& result) {
  if (result.fate == SessionGroup::Fate::Waiting) return "waits";
  return result.text.empty() ? "ok" : result.text.substr(0, result.text.find('\n'));
}

}  // namespace

SessionGroup::SessionGroup(const Database& database, const std::vector<std::string>& roles) : observer_(database) {
  for (const std::string& role : roles) {
    Member& member = members_.emplace_back(Member{Session(database)});
    // Whoever drives the group ends its deadlocks, as the server's choice of a victim would depend on timing.
    member.pid = member.session.sql(fmt::format(
        "SET deadlock_timeout = '10s'; SET SESSION AUTHORIZATION {}; SELECT setseed(0); SELECT pg_backend_pid()",
        role));
    pids_ += ", " + member.pid;
  }
}

SessionGroup::~SessionGroup() {
  try {
    observer_.query(fmt::format("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid IN ({})", pids_));
    for (const Session::Record& prepared :
         observer_.query("SELECT gid FROM pg_prepared_xacts WHERE database = current_database()")) {
      observer_.query(fmt::format("ROLLBACK PREPARED '{}'", prepared[0].value()));
    }
  } catch (const Error& error) {
    fmt::print("cannot end the sessions: {}\n", error.what());
  }
}

void SessionGroup::send(size_t session, std::vector<std::string> statements) {
  Member& member = members_.at(session);
  FANLOG_ASSERT(!member.outcome.valid());
  member.outcome = std::async(std::launch::async, [&member, list = std::move(statements)] {
    Result result{Fate::Accepted};
    try {
      for (const std::string& sql : list) result.text = member.session.sql(sql);
    } catch (const Error& refusal) {
      result = {Fate::Refused, refusal.what()};
      if (list.size() > 1) member.session.query("ROLLBACK");
    }
    return result;
  });
}

SessionGroup::Result SessionGroup::settle(size_t session, bool may_wait) {
  Member& member = members_.at(session);
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (member.outcome.wait_for(3ms) != std::future_status::ready) {
    if (may_wait && observer_.sql(fmt::format("SELECT pg_blocking_pids({}) && ARRAY[{}]", member.pid, pids_)) == "t") {
      return {};
    }
    if (std::chrono::steady_clock::now() < deadline) continue;
    throw Error("session {} is held up by: {}", session,
                observer_.sql(fmt::format("SELECT application_name, wait_event, query FROM pg_stat_activity "
                                          "WHERE pid = ANY (pg_blocking_pids({}))",
                                          member.pid)));
  }
  return member.outcome.get();
}

bool SessionGroup::blames_stranger(const std::string& error) const {
  constexpr std::string_view kBlame = "blocked by process ";
  for (size_t at = error.find(kBlame); at != std::string::npos; at = error.find(kBlame, at + 1)) {
    const std::string pid = std::to_string(std::stoi(error.substr(at + kBlame.size())));
    if (std::none_of(members_.begin(), members_.end(), [&](const Member& one) { return one.pid == pid; })) return true;
  }
  return false;
}

void SessionGroup::cancel(size_t session) {
  Member& member = members_.at(session);
  observer_.query(fmt::format("SELECT pg_cancel_backend({})", member.pid));
  member.outcome.get();
}

Lockstep::Lockstep(const Database& source_database, const Database& twin_database,
                   const std::vector<std::string>& roles)
    : source(source_database, roles), twin(twin_database, roles) {}

Lockstep::Fate Lockstep::run(size_t session, const std::string& sql) {
  script_ += fmt::format("/* {} */ {};", session, sql);
  source.send(session, {sql});
  twin.send(session, {sql});
  return settle(session);
}

Lockstep::Fate Lockstep::resume(size_t session) {
  const size_t length = script_.size();
  script_ += fmt::format("-- session {} goes on", session);
  const Fate fate = settle(session);
  if (fate == Fate::Waiting) script_.resize(length);
  return fate;
}

void Lockstep::cancel(size_t session) {
  note(fmt::format("-- session {} is cancelled", session));
  source.cancel(session);
  twin.cancel(session);
}

Lockstep::Fate Lockstep::settle(size_t session) {
  const SessionGroup::Result expected = twin.settle(session);
  // An event trigger may wait a moment for another session's lock before it does without.
  const SessionGroup::Result found = source.settle(session, expected.fate == Fate::Waiting);
  note("  -- " + summary(found));
  if (expected.fate == Fate::Waiting && found.fate == Fate::Accepted) {
    throw SourceRanAhead("session {} did not wait as it does without Fanlog", session);
  }
  // The texts of errors hold oids, which differ.
  if (found.fate != expected.fate || (found.fate == Fate::Accepted && found.text != expected.text)) {
    throw Error("the last statement of session {} fared differently.\nWithout Fanlog: {}\nWith Fanlog: {}", session,
                summary(expected), found.fate == Fate::Refused ? found.text : summary(found));
  }
  return found.fate;
}

}  // namespace fanlog::test
