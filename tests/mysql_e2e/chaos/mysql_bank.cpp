#include "tests/mysql_e2e/chaos/mysql_bank.h"

#include "support/error.h"

namespace fanlog::test {

// `voucher` loses rows by a cascade, which the binary log does not show.
void MysqlBank::create_tables(const MysqlDatabase& source) {
  source.sql(R"(
    CREATE TABLE checking (id int PRIMARY KEY, balance bigint NOT NULL);
    CREATE TABLE savings (id int PRIMARY KEY, balance bigint NOT NULL, FOREIGN KEY (id) REFERENCES checking (id));
    CREATE TABLE history (entry bigint, customer int, amount int, memo text, KEY (entry));
    CREATE TABLE ledger (id int PRIMARY KEY, last_entry bigint, entries bigint, forgotten bigint);
    CREATE TABLE offer (id int PRIMARY KEY, rate decimal(20, 2));
    CREATE TABLE campaign (id int PRIMARY KEY);
    CREATE TABLE voucher (id int AUTO_INCREMENT PRIMARY KEY, campaign int,
                          FOREIGN KEY (campaign) REFERENCES campaign (id) ON DELETE CASCADE);
    INSERT INTO checking WITH RECURSIVE g (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM g WHERE n < 49)
      SELECT 1 + a.n + 50 * b.n, 1000 FROM g a, g b WHERE b.n < 40;
    INSERT INTO savings SELECT id, 0 FROM checking;
    INSERT INTO ledger VALUES (1, 0, 0, 0);
    INSERT INTO offer SELECT id, 0 FROM checking WHERE id <= 100)");
}

std::string MysqlBank::transfer() {
  return fmt::format(R"(
    UPDATE checking SET balance = balance - ({2}) WHERE id = {0};
    UPDATE savings SET balance = balance + ({2}) WHERE id = {1};
    UPDATE ledger SET last_entry = last_entry + 1, entries = entries + 1;
    INSERT INTO history (entry, customer, amount, memo) SELECT last_entry, {1}, {2}, 'transfer' FROM ledger;
    UPDATE offer SET rate = rate + 0.25 WHERE id = {0};
    DELETE FROM campaign WHERE id = {0} % 40;
    INSERT IGNORE INTO campaign VALUES ({1} % 20);
    INSERT INTO voucher (campaign) VALUES ({1} % 20);)",
                     1 + below(2000), 1 + below(2000), below(199) - 99);
}

// It takes several frames. It also keeps the history short, so that a load takes a moment however long the test runs.
std::string MysqlBank::payroll() {
  return fmt::format(R"(
    UPDATE checking SET balance = balance - ({0});
    INSERT INTO history (entry, customer, amount, memo)
      SELECT last_entry + checking.id, checking.id, {0}, hex(random_bytes(400)) FROM ledger, checking;
    SELECT last_entry - 1000 INTO @oldest FROM ledger;
    SELECT count(*), coalesce(sum(amount), 0) INTO @gone, @amount FROM history WHERE entry < @oldest;
    DELETE FROM history WHERE entry < @oldest;
    UPDATE ledger SET last_entry = last_entry + 2000, entries = entries + 2000 - @gone, forgotten = forgotten + @amount;
    UPDATE savings SET balance = balance + ({0});)",
                     below(19) - 9);
}

// Nobody knows whether a statement that met a crash was committed, so each asks for the present state. Only `offer` is
// rewritten, because a table that loads again on its own is behind the others meanwhile.
std::string MysqlBank::migration() {
  const int64_t number = below(2);
  const auto has = [&](std::string_view view, std::string_view table, std::string_view column) {
    return session_->number(fmt::format(
               "SELECT count(*) FROM information_schema.{} WHERE table_schema = database() AND table_name = '{}' AND "
               "{} = 'extra{}'",
               view, table, column, number)) > 0;
  };
  switch (below(7)) {
    case 0:
    case 1: {
      const char* table = below(2) == 0 ? "checking" : "history";
      if (has("columns", table, "column_name")) return fmt::format("ALTER TABLE {} DROP extra{}", table, number);
      return fmt::format("ALTER TABLE {} ADD extra{} int NOT NULL DEFAULT {}", table, number, below(1000));
    }
    case 2:
      if (has("statistics", "savings", "index_name")) return fmt::format("DROP INDEX extra{} ON savings", number);
      return fmt::format("CREATE INDEX extra{} ON savings (balance, id)", number);
    case 3:
      return fmt::format(R"(CREATE TABLE IF NOT EXISTS report{0} (id int, balance bigint);
                            INSERT INTO report{0} SELECT id, balance FROM savings WHERE id % 100 = {0})",
                         number);
    case 4:
      return fmt::format("DROP TABLE IF EXISTS report{}", number);
    case 5:
      return fmt::format("ALTER TABLE offer MODIFY rate decimal(20, {})", 1 + number);
    default:
      return "TRUNCATE offer; INSERT INTO offer SELECT id, balance FROM checking WHERE id <= 100";
  }
}

void MysqlBank::do_business() {
  const int64_t kind = below(400);
  try {
    if (!session_) session_.emplace(source_);
    session_->query(
        fmt::format("BEGIN; {} {}", kind < 1 ? payroll() : transfer(), below(20) == 0 ? "ROLLBACK" : "COMMIT"));
    if (kind >= 1 && kind < 5) session_->query(migration());
  } catch (const Error&) {
    session_.reset();
    throw;
  }
}

}  // namespace fanlog::test
