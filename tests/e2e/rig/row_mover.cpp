#include "tests/e2e/rig/row_mover.h"

#include <algorithm>

#include "support/error.h"

namespace fanlog::test {
namespace {

constexpr size_t kMovingSessions = 3;
// A table starts with every other id below its bound, so that the ids of deleted rows are soon taken again.
constexpr std::array<size_t, kShopTables.size()> kIdBounds = {24, 80, 200, 300};
constexpr size_t kFirstCode = 1000;

constexpr std::array kKeyActions = {
    "ON UPDATE CASCADE ON DELETE CASCADE",  "ON UPDATE CASCADE ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED",
    "ON UPDATE CASCADE ON DELETE SET NULL", "ON UPDATE SET NULL ON DELETE CASCADE",
    "DEFERRABLE INITIALLY DEFERRED",        "DEFERRABLE INITIALLY DEFERRED"};

// Any other refusal is a fault of this generator, or of Fanlog.
bool is_foreseen_refusal(std::string_view message) {
  constexpr std::array kForeseen = {"violates", "lock timeout", "already moved to another partition",
                                    "pending trigger events"};
  return std::any_of(kForeseen.begin(), kForeseen.end(),
                     [&](const char* part) { return message.find(part) != std::string_view::npos; });
}

}  // namespace

RowMover::RowMover(const Database& source, uint32_t seed) : random_(seed), schema_(fmt::format("s{}", seed)) {
  for (ParentKey& key : keys_) {
    key = {static_cast<ParentKey::To>(below(3)), kKeyActions.at(below(kKeyActions.size())), below(4) == 0};
  }
  // A unique key of a partitioned table has to hold the partition key.
  partitions_sales_ = below(4) == 0 && keys_[2].to != ParentKey::To::Code;
  notes_have_key_ = below(4) != 0;
  for (size_t i = 0; i < kMovingSessions; ++i) writers_.push_back({Session(source)});
}

std::string RowMover::definition(size_t level) const {
  const bool is_partitioned = level == 1 && partitions_sales_;
  std::string sql = fmt::format(
      "CREATE TABLE {0} (id int {1}, code int {2}, zone int DEFAULT 1, parent {3}, parent_zone int DEFAULT 1, other "
      "int, "
      "amount int, stamp int, body text, UNIQUE (id, zone)){4}; ALTER TABLE {0} ALTER body SET STORAGE EXTERNAL;\n",
      table(level), level + 1 < kShopTables.size() || notes_have_key_ ? "PRIMARY KEY" : "UNIQUE",
      is_partitioned ? "" : "UNIQUE", level == 2 ? "bigint" : "int", is_partitioned ? " PARTITION BY HASH (id)" : "");
  for (int part = 0; is_partitioned && part < 2; ++part) {
    sql += fmt::format("CREATE TABLE {0}_{1} PARTITION OF {0} FOR VALUES WITH (MODULUS 2, REMAINDER {1});\n",
                       table(level), part);
  }
  if (level == 0) return sql;
  const ParentKey& key = keys_.at(level);
  const bool has_zone = key.to == ParentKey::To::IdAndZone;
  sql += fmt::format("ALTER TABLE {} ADD FOREIGN KEY (parent{}) REFERENCES {} ({}{}) {};\n", table(level),
                     has_zone ? ", parent_zone" : "", table(level - 1), key.referenced(), has_zone ? ", zone" : "",
                     key.actions);
  if (key.has_rival) {
    sql += fmt::format("ALTER TABLE {} ADD FOREIGN KEY (other) REFERENCES {} ON UPDATE CASCADE ON DELETE SET NULL;\n",
                       table(level), table(level - 1));
  }
  return sql;
}

void RowMover::create_tables() {
  std::string sql = fmt::format("CREATE SCHEMA {};\n", schema_);
  for (size_t level = 0; level < kShopTables.size(); ++level) sql += definition(level);
  script_ += sql;
  writers_[0].session.query(sql);
}

void RowMover::fill_tables() {
  std::string sql;
  for (size_t level = 0; level < kShopTables.size(); ++level) {
    const size_t parents = level == 0 ? kShopOwners : kIdBounds.at(level - 1) / 2;
    const std::string parent = fmt::format("(n * 7 + {}) % {}", below(parents), parents);
    const size_t offset = level > 0 && keys_.at(level).to == ParentKey::To::Code ? kFirstCode : 0;
    sql += fmt::format(
        "INSERT INTO {0} (id, code, parent, other, amount, stamp, body) SELECT 2 * n, {1} + 2 * n, "
        "CASE WHEN n % 13 <> 11 THEN {2} + {3} * ({4}) END, 2 * (n % {5}), n % 5, 0, repeat('x', CASE n % 16 WHEN 1 "
        "THEN 3000 "
        "ELSE 3 END) FROM generate_series(0, {6}) n;\n",
        table(level), kFirstCode, offset, level == 0 ? 1 : 2, parent, parents, kIdBounds.at(level) / 2 - 1);
  }
  script_ += sql;
  writers_[0].session.query(sql);
  for (Writer& writer : writers_) writer.session.query("SET lock_timeout = '1ms'");
}

std::string RowMover::any_id(size_t level) {
  return fmt::format("(SELECT min(id) FROM {} WHERE id >= {})", table(level), below(kIdBounds.at(level)));
}

std::string RowMover::any_parent(size_t level) {
  if (below(12) == 0) return "NULL";
  if (level == 0) return std::to_string(below(kShopOwners));
  return fmt::format("(SELECT {} FROM {} WHERE id = {})", keys_.at(level).referenced(), table(level - 1),
                     any_id(level - 1));
}

// A large one is stored out of line, so that an update which leaves it alone does not log it.
std::string RowMover::any_body() {
  return fmt::format("repeat('{}.', {})", stamp_, below(8) == 0 ? 700 + below(1500) : below(3));
}

std::string RowMover::new_rows(size_t level, const std::string& parent, size_t count) {
  const size_t first = below(kIdBounds.at(level));
  const std::string body = any_body();
  return fmt::format(
      "INSERT INTO {} (id, code, parent, amount, stamp, body) SELECT n, {} + n, {}, n % 5, {}, {} "
      "FROM generate_series({}, {}) n ON CONFLICT DO NOTHING",
      table(level), kFirstCode, parent, stamp_, body, first, first + count - 1);
}

// These statements change which row a key of the table below points to. Where that key is deferred, its rows point to
// nothing in between.
std::string RowMover::change_keys(size_t level, const std::string& stamp) {
  const std::string name = table(level);
  const std::string column = keys_.at(level + 1).referenced();
  const size_t offset = column == "code" ? kFirstCode : 0;
  const size_t one = offset + below(kIdBounds.at(level));
  const size_t other = offset + below(kIdBounds.at(level));
  const std::string parent = any_parent(level);
  const auto rekey = [&](const auto& from, const auto& to) {
    return fmt::format("UPDATE {0} SET {1} = {2}, {3} WHERE {1} = {4}; ", name, column, to, stamp, from);
  };
  const std::string create = fmt::format(
      "INSERT INTO {} (id, code, parent, amount, stamp) VALUES ({}, {}, {}, 4, {}) ON CONFLICT DO NOTHING; ", name,
      one - offset, kFirstCode + one - offset, parent, stamp_);
  switch (below(4)) {
    case 0:
      return rekey(one, other) +
             fmt::format("UPDATE {} SET parent = {}, {} WHERE parent = {}", table(level + 1), other, stamp, one);
    case 1:
      return rekey(one, -1 - static_cast<int>(stamp_)) + rekey(other, one) +
             rekey(-1 - static_cast<int>(stamp_), other);
    case 2:
      return fmt::format("DELETE FROM {} WHERE {} = {}; {}", name, column, one, create);
    default:
      return new_rows(level + 1, std::to_string(one), 3) + "; " + create;
  }
}

// The order in which a call's arguments are computed is not fixed, so each random choice has a statement of its own.
std::string RowMover::make_statement() {
  const size_t level = below(kShopTables.size());
  const std::string name = table(level);
  const std::string stamp = fmt::format("stamp = {}", ++stamp_);
  const std::string id = any_id(level);
  const std::string parent = any_parent(level);
  const auto update = [&](const std::string& change) {
    return fmt::format("UPDATE {} SET {}, {} WHERE id = {}", name, change, stamp, id);
  };
  const size_t number = below(kIdBounds.at(level));
  const size_t choice = below(100);
  if (choice < 25) return update(fmt::format("parent = {}, parent_zone = 1", parent));
  if (choice < 27) return update("parent_zone = NULL");
  if (choice < 35) return update(fmt::format("amount = {}", number % 5));
  if (choice < 40) return update("body = " + any_body());
  if (choice < 45) return update(fmt::format("id = {}", number));
  if (choice < 48) return update(fmt::format("id = {}, parent = {}", number, parent));
  if (choice < 51) return update(number % 4 == 0 ? "code = NULL" : fmt::format("code = {}", kFirstCode + number));
  if (choice < 56) {
    return fmt::format("UPDATE {} SET parent = {}, {} WHERE id % 11 = {}", name, parent, stamp, number % 11);
  }
  if (choice < 62) return fmt::format("DELETE FROM {} WHERE id = {}", name, id);
  if (choice < 63 && number % 2 == 0) return "TRUNCATE " + table(kShopTables.size() - 1);
  if (choice < 80 && level + 1 < kShopTables.size()) return change_keys(level, stamp);
  return new_rows(level, parent, 1 + below(2 + 4 * level));
}

bool RowMover::run(size_t writer, const std::string& sql) {
  script_ += fmt::format("/* {} */ {};\n", writer, sql);
  try {
    writers_[writer].session.query(sql);
    return true;
  } catch (const Error& refusal) {
    if (!is_foreseen_refusal(refusal.what())) throw;
    note("refused");
    return false;
  }
}

void RowMover::end(size_t writer, bool commits) {
  if (run(writer, commits ? "COMMIT" : "ROLLBACK") && commits) committed_ += writers_[writer].statements;
  writers_[writer].in_transaction = false;
  writers_[writer].statements = 0;
}

void RowMover::step() {
  const size_t chosen = below(writers_.size());
  Writer& writer = writers_[chosen];
  if (writer.in_transaction && below(3) == 0) return end(chosen, below(6) != 0);
  if (!writer.in_transaction && below(3) == 0) writer.in_transaction = run(chosen, "BEGIN");
  const std::string statement = make_statement();
  const bool is_undone = below(10) == 0;
  if (!writer.in_transaction) {
    if (run(chosen, statement)) ++committed_;
  } else if (run(chosen, "SAVEPOINT step; " + statement) && !is_undone) {
    ++writer.statements;
  } else {
    run(chosen, "ROLLBACK TO step");
  }
}

void RowMover::come_to_rest() {
  for (size_t writer = 0; writer < writers_.size(); ++writer) {
    if (writers_[writer].in_transaction) end(writer, true);
  }
}

}  // namespace fanlog::test
