#include "tests/e2e/rig/generator.h"

#include "support/error.h"
#include "tests/harness/tree.h"

namespace fanlog::test {
namespace {

// The server's message includes the functions that were running.
bool is_fanlogs_fault(std::string_view refusal) {
  return contains(refusal, "fanlog") || contains(refusal, "publication") || contains(refusal, "publishes") ||
         contains(refusal, "deadlock") || contains(refusal, "canceling statement");
}

}  // namespace

Generator::Generator(const Database& source, uint32_t seed) : source_(source), maker_(source_, seed) {
  constexpr int kFirstTables = 3;
  if (!attempt(StatementMaker::prelude())) throw Error("the source refused the prelude:\n{}", script_);
  for (int tables = 0; tables < kFirstTables;) tables += attempt(maker_.make_table()) ? 1 : 0;
}

void Generator::run(int steps) {
  for (int done = 0; done < steps;) {
    steer_transaction();
    done += step() ? 1 : 0;
  }
  if (in_transaction_) end_transaction("COMMIT");
}

bool Generator::step() {
  std::string sql = maker_.make();
  if (maker_.below(8) == 0) sql = fmt::format("DO $do$ BEGIN EXECUTE $sql${}$sql$; END $do$", sql);
  if (!in_transaction_) return attempt(sql);

  if (guarded_) attempt("SAVEPOINT guard");
  const bool accepted = attempt(sql);
  if (guarded_) {
    attempt(accepted ? "RELEASE guard" : "ROLLBACK TO guard; RELEASE guard");
  } else if (!accepted) {
    end_transaction("ROLLBACK");
  }
  return accepted;
}

void Generator::steer_transaction() {
  const size_t roll = maker_.below(24);
  if (!in_transaction_) {
    if (roll >= 3) return;
    in_transaction_ = attempt("BEGIN");
    guarded_ = roll != 0;
  } else if (roll < 4) {
    end_transaction("COMMIT");
  } else if (roll == 4) {
    end_transaction("ROLLBACK");
  } else if (roll < 9) {
    attempt(fmt::format("SAVEPOINT s{}", ++savepoints_));
  } else if (roll < 15 && savepoints_ > 0) {
    attempt(roll < 13 ? fmt::format("ROLLBACK TO s{}", savepoints_) : fmt::format("RELEASE s{}", savepoints_));
    --savepoints_;
  }
}

void Generator::end_transaction(const std::string& how) {
  attempt(how);
  in_transaction_ = false;
  savepoints_ = 0;
}

bool Generator::attempt(const std::string& sql) {
  // `\;` makes psql send the statements as one query too. It would be an error inside a quoted body.
  const bool quoted = contains(sql, "$");
  for (const char letter : sql) script_ += letter == ';' && !quoted ? std::string("\\;") : std::string(1, letter);
  try {
    source_.query(sql);
    script_ += ";\n";
    return true;
  } catch (const Error& refusal) {
    const std::string_view message = refusal.what();
    script_ += fmt::format(";  -- {}\n", message.substr(0, message.find('\n')));
    if (is_fanlogs_fault(message)) throw Error("Fanlog made the source refuse {}\n{}", sql, message);
    return false;
  }
}

}  // namespace fanlog::test
