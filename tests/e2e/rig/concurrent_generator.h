#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/e2e/rig/lockstep.h"
#include "tests/e2e/rig/statement_maker.h"

namespace fanlog::test {

// Interleaves the DDL and DML of several sessions, which have ordinary roles, mixed isolation levels, savepoints and
// prepared transactions. Every method throws if a session fares differently because of Fanlog.
class ConcurrentGenerator {
 public:
  // Creates the sessions' roles on a server. `app` and `deputy` own all that the sessions make.
  static void create_roles(const PostgresServer& server);

  // Creates a few tables with rows. The databases are empty, and on different servers.
  ConcurrentGenerator(const Database& source, const Database& twin, uint32_t seed);

  // From now on, no statement holds any of these.
  void avoid(std::vector<std::string> phrases) { avoided_ = std::move(phrases); }
  // One session takes one step, and may leave a transaction open or a statement waiting for a lock.
  void step();
  // Ends all transactions, and finishes or removes what cancelled statements have left half done.
  void come_to_rest();
  // All sessions run a transaction at the same instant. No twin can follow that, so `step` is over after it, and errors
  // are judged by their text.
  void race();

  size_t below(size_t bound) { return maker_.below(bound); }
  void note(const std::string& event) { lockstep_.note("-- " + event); }
  const std::string& script() const { return lockstep_.script(); }

 private:
  using Fate = Lockstep::Fate;

  struct State {
    bool in_transaction = false;
    bool prepared = false;
    // Whether the transaction keeps its first snapshot.
    bool repeatable = false;
    // Whether each statement of the transaction gets a savepoint. Otherwise a refused one ends the transaction.
    bool guarded = false;
  };

  std::string make_statement(size_t session, Session& view);
  void begin(size_t session);
  void end(size_t session);
  void run(size_t session, const std::string& sql);
  void conclude(size_t session, Fate fate);
  void resume_waiter();

  Lockstep lockstep_;
  StatementMaker maker_;
  std::vector<std::string> avoided_;
  std::vector<State> states_;
  // At most one session waits at a time, as two that wake together would race.
  std::optional<size_t> waiter_;
  bool has_raced_ = false;
};

}  // namespace fanlog::test
