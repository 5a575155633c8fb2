#include "tests/e2e/rig/bank.h"

#include <array>
#include <stdexcept>

#include "support/error.h"

namespace fanlog::test {
namespace {

constexpr int kCustomers = 2000;
constexpr int kOpeningBalance = 1000;

// Keeps the history short, so that a load takes a moment however long the test runs.
constexpr const char* kForgetOldEntries = R"(
  WITH gone AS (DELETE FROM history WHERE entry < (SELECT last_entry - 3000 FROM ledger) RETURNING amount)
  UPDATE ledger SET entries = entries - (SELECT count(*) FROM gone),
                    forgotten = forgotten + (SELECT coalesce(sum(amount), 0) FROM gone);)";

// Each can run in any state, as nobody knows whether a statement that met a crash was committed. Only `offer` is
// rewritten, because a table that loads again on its own is behind the others meanwhile.
constexpr std::array kMigrations = {
    "ALTER TABLE checking ADD IF NOT EXISTS extra{0} text DEFAULT 'since {1}';",
    "ALTER TABLE checking DROP IF EXISTS extra{0};",
    "ALTER TABLE history ADD IF NOT EXISTS extra{0} int NOT NULL DEFAULT {1};",
    "ALTER TABLE history DROP IF EXISTS extra{0};",
    "CREATE INDEX IF NOT EXISTS by_balance{0} ON savings (balance, id);",
    "DROP INDEX IF EXISTS by_balance{0};",
    "CREATE TABLE IF NOT EXISTS report{0} AS SELECT id, balance FROM savings WHERE id % 10 = {0};",
    "CREATE TABLE IF NOT EXISTS report{0} (id int, balance bigint); INSERT INTO report{0} VALUES ({1}, 0);",
    "DROP TABLE IF EXISTS report{0};",
    "ALTER TABLE offer ALTER rate TYPE bigint USING rate + {1};",
    "TRUNCATE offer; INSERT INTO offer SELECT g, {1} FROM generate_series(1, 100) g;",
};

}  // namespace

void Bank::create_tables(const Database& source) {
  source.sql(fmt::format(R"(
    CREATE TABLE checking (id int PRIMARY KEY, balance bigint NOT NULL);
    CREATE TABLE savings (id int PRIMARY KEY REFERENCES checking, balance bigint NOT NULL);
    CREATE TABLE history (entry bigint, customer int, amount int, memo text);
    CREATE TABLE ledger (id int PRIMARY KEY, last_entry bigint, entries bigint, forgotten bigint);
    CREATE TABLE offer (id int PRIMARY KEY, rate bigint);
    INSERT INTO checking SELECT g, {1} FROM generate_series(1, {0}) g;
    INSERT INTO savings SELECT g, 0 FROM generate_series(1, {0}) g;
    INSERT INTO ledger VALUES (1, 0, 0, 0);
    INSERT INTO offer SELECT g, 0 FROM generate_series(1, 100) g)",
                         kCustomers, kOpeningBalance));
}

void Bank::check_books(const std::function<std::optional<std::string>(const std::string&)>& query) {
  const std::optional<std::string> books = query(R"(
    SELECT c.total + s.total, c.n + s.n, s.total - forgotten - h.total, entries - h.n
    FROM (SELECT sum(balance) AS total, count(*) AS n FROM checking) c,
         (SELECT sum(balance) AS total, count(*) AS n FROM savings) s,
         (SELECT coalesce(sum(amount), 0) AS total, count(*) AS n FROM history) h, ledger)");
  const std::string expected = fmt::format("{}|{}|0|0", kCustomers * kOpeningBalance, 2 * kCustomers);
  if (!books || books == expected) return;
  throw std::logic_error(
      fmt::format("total, accounts, unexplained savings and missing entries are {}, not {}", *books, expected));
}

std::string Bank::transfer() {
  return fmt::format(R"(
    UPDATE checking SET balance = balance - ({2}) WHERE id = {0};
    UPDATE savings SET balance = balance + ({2}) WHERE id = {1};
    UPDATE ledger SET last_entry = last_entry + 1, entries = entries + 1;
    INSERT INTO history SELECT last_entry, {1}, {2}, 'transfer' FROM ledger;
    UPDATE offer SET rate = rate + 1 WHERE id = {0};)",
                     1 + below(kCustomers), 1 + below(kCustomers), below(199) - 99);
}

// It takes several frames, and does not compress.
std::string Bank::payroll() {
  return fmt::format(R"(
    UPDATE checking SET balance = balance - ({1});
    INSERT INTO history SELECT last_entry + id_in_run, id_in_run, {1},
                               (SELECT string_agg(md5(last_entry || '.' || id_in_run || '.' || g), '')
                                FROM generate_series(1, 30) g)
    FROM ledger, generate_series(1, {0}) id_in_run;
    UPDATE ledger SET last_entry = last_entry + {0}, entries = entries + {0};
    {2}
    UPDATE savings SET balance = balance + ({1});)",
                     kCustomers, below(19) - 9, kForgetOldEntries);
}

std::string Bank::migration() {
  const char* statement = kMigrations.at(static_cast<size_t>(below(kMigrations.size())));
  return fmt::format(fmt::runtime(statement), below(2), below(1000));
}

void Bank::do_business() {
  const int64_t kind = below(400);
  std::string work = kind < 2 ? payroll() : transfer();
  if (kind >= 1 && kind < 5) work += migration() + transfer();
  const char* ending = below(20) == 0 ? "ROLLBACK" : "COMMIT";
  try {
    if (!session_) session_.emplace(source_);
    session_->query(
        fmt::format("BEGIN; SET LOCAL synchronous_commit = {}; {} {}", below(2) == 0 ? "on" : "off", work, ending));
  } catch (const Error&) {
    session_.reset();
    throw;
  }
}

}  // namespace fanlog::test
