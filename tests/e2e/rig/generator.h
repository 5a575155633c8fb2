#pragma once

#include <cstdint>
#include <string>

#include "tests/e2e/rig/statement_maker.h"
#include "tests/harness/session.h"

namespace fanlog::test {

// Runs a seeded mix of DDL and DML on a source: alone, in DO blocks, in transactions and under savepoints.
class Generator {
 public:
  // Creates a few tables with rows.
  Generator(const Database& source, uint32_t seed);

  // Runs `steps` statements that the source accepts, and leaves no transaction open. Throws if the source refuses a
  // statement because of Fanlog.
  void run(int steps);
  // All that was sent so far, for psql.
  const std::string& script() const { return script_; }

 private:
  bool step();
  void steer_transaction();
  void end_transaction(const std::string& how);
  bool attempt(const std::string& sql);

  Session source_;
  StatementMaker maker_;
  std::string script_;
  bool in_transaction_ = false;
  // Whether each statement of this transaction gets a savepoint. Otherwise a refused one ends the transaction.
  bool guarded_ = false;
  int savepoints_ = 0;
};

}  // namespace fanlog::test
