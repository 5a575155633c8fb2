#include "origin/postgres/watch/holding_transactions.h"

#include "support/text/text.h"
#include "support/text/units.h"

namespace fanlog::pg_source {
namespace {

// Both times of an age are the source's, so its clock may be wrong.
constexpr const char* kOpenAndPrepared = R"(
  select id, pid, gid, role, database, extract(epoch from clock_timestamp() - since)::int8, age(id)
  from (select backend_xid, pid, null, usename, datname, xact_start from pg_stat_activity
        where pid <> pg_backend_pid()
        union all
        select transaction, null, gid, owner, database, prepared from pg_prepared_xacts)
       t (id, pid, gid, role, database, since)
  where {}
  order by age(id) desc, since limit 3)";

HoldingTransaction read_holder(const pg::Result& rows, int row) {
  const bool is_prepared = rows.is_null(row, 1);
  std::vector<std::string> facts;
  if (!rows.is_null(row, 3)) facts.push_back("role " + rows.string(row, 3));
  if (!rows.is_null(row, 4)) facts.push_back("database " + rows.string(row, 4));
  if (!rows.is_null(row, 5)) {
    const std::string age = format_duration(std::chrono::seconds(std::max<int64_t>(0, rows.integer(row, 5))));
    facts.push_back(is_prepared ? fmt::format("prepared {} ago", age) : "open for " + age);
  } else if (!rows.is_null(row, 0)) {
    facts.push_back(fmt::format("{} transactions old", rows.text(row, 6)));
  }
  const std::string name = is_prepared ? "the prepared transaction " + quote_text(rows.text(row, 2))
                                       : "the transaction of pid " + rows.string(row, 1);
  return {rows.string(row, 0), printable(fmt::format("{} ({})", name, join(facts, ", ")))};
}

std::vector<HoldingTransaction> find_holders(pg::Connection& source, std::string_view condition,
                                             const pg::Parameters& parameters) {
  const pg::Result rows = source.execute(fmt::format(fmt::runtime(kOpenAndPrepared), condition), parameters);
  std::vector<HoldingTransaction> found;
  found.reserve(static_cast<size_t>(rows.rows()));
  for (int row = 0; row < rows.rows(); ++row) found.push_back(read_holder(rows, row));
  return found;
}

}  // namespace

std::vector<HoldingTransaction> writing_transactions(pg::Connection& source) {
  return find_holders(source, "id is not null", {});
}

std::vector<HoldingTransaction> transactions_among(pg::Connection& source,
                                                   const std::vector<TransactionId>& transactions) {
  std::vector<std::string> ids;
  ids.reserve(transactions.size());
  for (const TransactionId transaction : transactions)
    ids.push_back(std::to_string(static_cast<uint32_t>(transaction)));
  return find_holders(source, "id = any ($1::xid[])", {"{" + join(ids, ",") + "}"});
}

std::vector<HoldingTransaction> transaction_of(pg::Connection& source, int64_t pid) {
  return find_holders(source, "pid = $1", {std::to_string(pid)});
}

// A prepared transaction has no process. Its locks are told by their virtual transaction, which the lock on its own id
// has too.
std::vector<HoldingTransaction> transactions_blocking(pg::Connection& source, int64_t pid) {
  return find_holders(source, R"(
    pid = any (pg_blocking_pids($1))
    or gid is not null and id in (
      with locks as materialized (select * from pg_locks where pid = $1 and not granted or pid is null)
      select own.transactionid from locks wanted
      join locks held on held.transactionid = wanted.transactionid
                         or (held.database, held.relation) = (wanted.database, wanted.relation)
      join locks own on own.virtualtransaction = held.virtualtransaction
      where wanted.pid is not null and held.pid is null))",
                      {std::to_string(pid)});
}

std::string describe_holders(const std::vector<HoldingTransaction>& transactions, const std::string& otherwise) {
  std::vector<std::string> descriptions;
  descriptions.reserve(transactions.size());
  for (const HoldingTransaction& transaction : transactions) descriptions.push_back(transaction.description);
  return descriptions.empty() ? otherwise : join(descriptions, " and ");
}

}  // namespace fanlog::pg_source
