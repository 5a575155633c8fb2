#include "tests/e2e/writes/cashier.h"

#include "support/error.h"
#include "tests/harness/session.h"

namespace fanlog::test {
namespace {

// Returns the numbers that follow `prefix` in `text`.
std::multiset<int64_t> numbers_after(const std::string& prefix, const std::string& text) {
  std::multiset<int64_t> numbers;
  for (size_t at = text.find(prefix); at != std::string::npos; at = text.find(prefix, at + 1))
    numbers.insert(std::stoll(text.substr(at + prefix.size(), 12)));
  return numbers;
}

}  // namespace

const char* const Cashier::kTables = R"(
  CREATE TABLE stock (id int PRIMARY KEY, quantity int NOT NULL, label text);
  CREATE TABLE sale (id bigserial PRIMARY KEY, token text NOT NULL, stock int NOT NULL REFERENCES stock, amount int);
  CREATE TABLE coupon (id bigint PRIMARY KEY, code int UNIQUE);
  CREATE TABLE ledger (cashier int PRIMARY KEY, ticks int NOT NULL);
  INSERT INTO stock SELECT generate_series(0, 19), 0, '';
  INSERT INTO ledger SELECT generate_series(1, 9), 0)";

const char* const Cashier::kRules = R"(
  writes = ["public.*"]
  [sink.SINK.table."public.stock"]
  counters = ["quantity"]
  [sink.SINK.table."public.ledger"]
  counters = ["ticks"])";

Cashier::Cashier(int number, bool has_sequences, uint64_t seed, Transact transact, Excuse excuse)
    : number_(number),
      has_sequences_(has_sequences),
      random_(10 * seed + static_cast<uint64_t>(number)),
      transact_(std::move(transact)),
      excuse_(std::move(excuse)) {}

void Cashier::work() {
  sell();
  count_up();
}

std::string Cashier::token(int64_t sale) const { return fmt::format("sale-of-{}-{}", number_, sale); }

bool Cashier::try_commit(const std::string& statements, std::string& rows) {
  bool has_committed = false;
  excuse_([&] {
    rows = transact_(statements);
    has_committed = true;
  });
  return has_committed;
}

void Cashier::sell() {
  const int64_t sale = ++sales_tried_;
  const int64_t own_key = -(10 * sale + number_);
  const uint64_t stock = random_() % 20;
  const uint64_t amount = 1 + random_() % 9;
  std::string statements = fmt::format(
      "UPDATE stock SET quantity = quantity - {0} WHERE id = {1}; "
      "INSERT INTO sale ({2}token, stock, amount) VALUES ({3}'{4}', {1}, {0});",
      amount, stock, has_sequences_ ? "" : "id, ", has_sequences_ ? "" : fmt::format("{}, ", own_key), token(sale));
  const uint64_t dice = random_() % 10;
  const uint64_t code = random_() % 10;
  if (dice == 0) statements += fmt::format("UPDATE stock SET label = 'label {}' WHERE id = {};", own_key, stock);
  if (dice == 1) statements += fmt::format("DELETE FROM coupon WHERE code = {};", code);
  if (dice == 2) {
    statements += fmt::format("INSERT INTO coupon (id, code) VALUES ({}, {}) ON CONFLICT DO NOTHING;", own_key, code);
  }
  std::string rows;
  if (try_commit(statements, rows)) sales_committed_.insert(sale);
}

void Cashier::count_up() {
  ++most_count_;
  std::string rows;
  if (!try_commit(fmt::format("UPDATE ledger SET ticks = ticks + 1 WHERE cashier = {} RETURNING ticks;", number_),
                  rows))
    return;
  const int64_t count = rows.empty() ? -1 : std::stoll(rows);
  if (count <= least_count_ || count > most_count_) {
    throw Error("cashier {} has counted to {}, and should have got from {} to {}", number_, count, least_count_ + 1,
                most_count_);
  }
  least_count_ = most_count_ = count;
}

Cashier::Outcomes Cashier::account(const Database& source, const std::string& refusals) const {
  Session session(source);
  const int64_t count = session.number(fmt::format("SELECT ticks FROM ledger WHERE cashier = {}", number_));
  if (count < least_count_ || count > most_count_)
    throw Error("cashier {} has counted to {}, and the source to {}", number_, least_count_, count);

  const std::string prefix = fmt::format("sale-of-{}-", number_);
  const std::multiset<int64_t> applied = numbers_after(prefix, session.sql("SELECT token FROM sale"));
  const std::multiset<int64_t> refused = numbers_after(prefix, refusals);
  Outcomes outcomes;
  for (int64_t sale = 1; sale <= sales_tried_; ++sale) {
    const size_t ends = applied.count(sale) + (refused.contains(sale) ? 1 : 0);
    if (ends > 1 || (ends == 0 && sales_committed_.contains(sale))) {
      throw Error("{} was applied {} times, and is {}on record as refused", token(sale), applied.count(sale),
                  refused.contains(sale) ? "" : "not ");
    }
    (applied.contains(sale) ? outcomes.applied : outcomes.refused) += ends;
  }
  return outcomes;
}

void Cashier::check_counters(const Database& source) {
  const std::string wrong = source.sql(
      "SELECT id, quantity, sold FROM stock s, LATERAL (SELECT coalesce(sum(amount), 0) FROM sale WHERE stock = s.id) "
      "AS sales (sold) WHERE quantity <> -sold");
  if (!wrong.empty()) throw Error("these products' quantities are not what was sold:\n{}", wrong);
}

}  // namespace fanlog::test
