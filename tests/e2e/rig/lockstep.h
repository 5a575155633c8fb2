#pragma once

#include <future>
#include <string>
#include <vector>

#include "support/error.h"
#include "tests/harness/session.h"

namespace fanlog::test {

// Numbered sessions on one database, each of which may have a statement under way.
class SessionGroup {
 public:
  enum class Fate { Accepted, Refused, Waiting };
  struct Result {
    Fate fate = Fate::Waiting;
    // The rows, or the server's error.
    std::string text;
  };

  // One session for each of `roles`.
  SessionGroup(const Database& database, const std::vector<std::string>& roles);
  ~SessionGroup();

  // The statements go one by one, and the first that is refused rolls back and ends the list if there are several.
  void send(size_t session, std::vector<std::string> statements);
  // Returns when the statement has ended or, if it `may_wait`, waits for another session of the group. Throws if it
  // waits long for anything else.
  Result settle(size_t session, bool may_wait = true);
  // Whether the server's report of a deadlock names a process outside the group.
  bool blames_stranger(const std::string& error) const;
  void cancel(size_t session);

  Session& session(size_t number) { return members_.at(number).session; }
  // A superuser's session, which is never in a transaction.
  Session& observer() { return observer_; }

 private:
  struct Member {
    Session session;
    std::string pid;
    std::future<Result> outcome;
  };

  Session observer_;
  std::vector<Member> members_;
  // With 0, which stands for a prepared transaction.
  std::string pids_ = "0";
};

// The source ran a statement for which its twin waits. That is no harm: a session needs no lock on a type that it has
// cached, and an event trigger fills that cache. But the two cannot be kept in step from there on.
class SourceRanAhead : public Error {
 public:
  using Error::Error;
};

// Runs each statement on a source and on a twin of it that Fanlog does not know. As one statement runs at a time, until
// it ends or waits for another session, both must fare alike, or else the application can tell that Fanlog is there.
class Lockstep {
 public:
  using Fate = SessionGroup::Fate;

  Lockstep(const Database& source, const Database& twin, const std::vector<std::string>& roles);

  // These two throw if the source and its twin disagree.
  Fate run(size_t session, const std::string& sql);
  // For a session that was waiting.
  Fate resume(size_t session);
  // Ends a wait, and so refuses the statement.
  void cancel(size_t session);

  // Adds a line to the script.
  void note(const std::string& line) { script_ += line + '\n'; }
  // All that was sent so far, with what became of it.
  const std::string& script() const { return script_; }

  SessionGroup source;
  SessionGroup twin;

 private:
  Fate settle(size_t session);

  std::string script_;
};

}  // namespace fanlog::test
