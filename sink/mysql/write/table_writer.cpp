#include "sink/mysql/write/table_writer.h"

#include <algorithm>

#include "sink/sql/write/conflict.h"
#include "sink/sql/write/key_order.h"

namespace fanlog::mysql_sink {
namespace {

using sql::Conflict;

// So few changes take no more statements one by one than net changes would, with their look at the table.
constexpr size_t kMostChangesInOrder = 3;

}  // namespace

TableWriter::TableWriter(Session& session, Reducer& reducer, std::string name, TableSpec table, bool is_staging)
    : store_(session, std::move(name), std::move(table)), reducer_(reducer), is_staging_(is_staging) {
  store_.lost().set_wanted(!is_staging);
  store_.refresh_facts();
}

Drift TableWriter::apply(std::span<const Change> changes) { return sql::apply_batch(*this, store_.key(), changes); }

void TableWriter::repair(std::span<const Change> changes) {
  const auto find = [&](const std::vector<Row>& rows) {
    std::vector<std::vector<sql::NamedRow>> found;
    found.reserve(rows.size());
    for (const Row row : rows) found.push_back(store_.find_whole(row));
    return found;
  };
  store_.doubt_facts();
  lost().watch_repair(changes, find, [&] { apply(changes); });
}

void TableWriter::prepare(std::span<const Change> changes) {
  store_.doubt_facts();
  if (look_at_table_.due() || changes.size() > kMostChangesInOrder) store_.refresh_facts();
}

void TableWriter::truncate() { store_.session().run("delete from " + quote_name(store_.name())); }

// Without a key, a run of inserts still goes in one statement.
void TableWriter::apply_in_order(std::span<const Change> changes) {
  std::vector<Row> inserts;
  for (const Change& change : changes) {
    if (store_.key().empty() && change.operation == Operation::Insert) {
      inserts.push_back(change.after);
      continue;
    }
    bulk_.insert(std::exchange(inserts, {}));
    drift_ += sql::apply_in_order(store_, store_.key(), {&change, 1});
  }
  bulk_.insert(inserts);
}

// Removals come first and additions last, so that a key or a unique value is freed before it is taken again.
bool TableWriter::try_net(std::span<const Change> run) {
  const TableFacts& facts = store_.facts();
  if (run.size() <= kMostChangesInOrder || !facts.has_key_index) return false;
  const NetChanges& net = reducer_.reduce(run, store_.key());
  Drift drift = net.drift;
  // A row of a key that came and went is in the way, or only another spelling of that key. Order tells which.
  const auto is_bytewise = [&](size_t place) { return table().columns[place].is_bytewise; };
  if (is_staging_ && std::ranges::all_of(store_.key(), is_bytewise)) {
    sql::count(drift, Conflict::InsertOverARow, bulk_.remove(net.strays));
  } else if (bulk_.count(net.strays) > 0) {
    return false;
  }
  if (facts.has_other_unique_index || has_added_columns()) {
    if (!try_carefully(net, drift)) return false;
  } else {
    sql::count(drift, Conflict::DeleteOfNoRow, net.deletes.size() - bulk_.remove(sorted(net.deletes)));
    sql::count(drift, Conflict::UpdateOfNoRow, net.updates.size() - bulk_.upsert(sorted(net.updates)));
    sql::count(drift, Conflict::RowNotRestored, net.patches.size() - bulk_.update(sorted(net.patches)));
    const std::vector<Row> inserts = sorted(net.inserts);
    sql::count(drift, Conflict::InsertOverARow, is_staging_ ? bulk_.upsert(inserts) : bulk_.insert(inserts));
  }
  drift_ += drift;
  return true;
}

// Does without upserts, which might meet another row through a second unique index, and which need a default for each
// column that users added. If a row is missing, or a unique value is passed on in the wrong order, all is undone.
bool TableWriter::try_carefully(const NetChanges& net, Drift& drift) {
  Session& session = store_.session();
  const size_t lost_before = lost().size();
  session.run("savepoint net");
  try {
    sql::count(drift, Conflict::DeleteOfNoRow, net.deletes.size() - bulk_.remove(sorted(net.deletes)));
    if (bulk_.update(sorted(net.updates)) == net.updates.size()) {
      sql::count(drift, Conflict::RowNotRestored, net.patches.size() - bulk_.update(sorted(net.patches)));
      sql::count(drift, Conflict::InsertOverARow, bulk_.insert(sorted(net.inserts)));
      return true;
    }
  } catch (const mysql::SqlError& error) {
    if (error.number() != mysql::code::kDuplicateKey) throw;
  }
  session.run("rollback to net");
  lost().roll_back_to(lost_before);
  return false;
}

std::vector<Row> TableWriter::sorted(const std::vector<Row>& rows) const {
  const size_t first = store_.key().front();
  return sql::in_key_order(rows, first, table().columns[first].storage == Storage::Number);
}

}  // namespace fanlog::mysql_sink
