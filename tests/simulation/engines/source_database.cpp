#include "tests/simulation/engines/source_database.h"

#include <algorithm>

namespace fanlog::test {
namespace {

// Clears the values of dropped columns, and fills in those of new ones.
void redefine(SourceTable& table, const Table& next) {
  for (Values& row : table.rows) {
    Values kept{row[0]};
    for (const Column& column : next.columns) {
      const bool is_new = table.definition->column(column.id) == nullptr;
      kept[column.id] = is_new ? value_of(column.id, column.missing_value.value_or("")).value_or(0) : row[column.id];
    }
    row = kept;
  }
}

SourceTables after_writes(SourceTables tables, const SourceTransaction& transaction) {
  for (const Write& write : transaction.writes) carry_out(write, tables);
  return tables;
}

bool conflict(const Write& one, const Write& other) {
  if (one.table->id != other.table->id) return false;
  if (one.kind != Write::Kind::Row || other.kind != Write::Kind::Row) return true;
  const bool has_unique_amounts = !one.table->indexes.empty();
  if (has_unique_amounts && one.after && other.after && (*one.after)[kAmountColumn] == (*other.after)[kAmountColumn]) {
    return true;
  }
  const auto same_row = [](const std::optional<Values>& a, const std::optional<Values>& b) {
    return a && b && a->front() == b->front();
  };
  return same_row(one.before, other.before) || same_row(one.before, other.after) || same_row(one.after, other.before) ||
         same_row(one.after, other.after);
}

}  // namespace

void carry_out(const Write& write, SourceTables& tables) {
  const TableId id = write.table->id;
  if (write.kind == Write::Kind::Drop) {
    tables.erase(id);
    return;
  }
  auto table = std::make_shared<SourceTable>(write.creates_table ? SourceTable() : *tables.at(id));
  Rows& rows = table->rows;
  if (write.before) FANLOG_ASSERT(std::erase(rows, *write.before) == 1);
  if (write.after) rows.insert(std::ranges::lower_bound(rows, *write.after), *write.after);
  if (write.kind == Write::Kind::Truncate) rows.clear();
  if (write.kind == Write::Kind::Define) redefine(*table, *write.table);
  if (write.kind == Write::Kind::Rewrite) {
    for (Values& row : rows) ++row[kAmountColumn];
  }
  table->definition = write.table;
  tables[id] = std::move(table);
}

SourcePosition position_of(LogIndex index) {
  SourcePosition position;
  put_big_endian(position.bytes, index);
  return position;
}

LogIndex index_of(const SourcePosition& position) {
  return position.empty() ? 0 : ByteReader(position.bytes).big_endian<LogIndex>();
}

SourceTransaction& SourceDatabase::begin(bool is_large) {
  return *open_.emplace_back(
      std::make_shared<SourceTransaction>(SourceTransaction{.id = next_transaction_++, .is_large = is_large}));
}

SourceTables SourceDatabase::tables_for(const SourceTransaction& transaction) const {
  return after_writes(visible_, transaction);
}

bool SourceDatabase::is_free(const SourceTransaction& transaction, const Write& write) const {
  const auto is_in_the_way = [&](const Write& made) { return conflict(made, write); };
  return std::ranges::none_of(open_, [&](const std::shared_ptr<SourceTransaction>& other) {
    return other->id != transaction.id &&
           (std::ranges::any_of(other->writes, is_in_the_way) || std::ranges::any_of(other->locks, is_in_the_way));
  });
}

bool SourceDatabase::lock(SourceTransaction& transaction, const Write& row) {
  if (!is_free(transaction, row)) return false;
  transaction.locks.push_back(row);
  return true;
}

bool SourceDatabase::write(SourceTransaction& transaction, const Write& write) {
  if (!is_free(transaction, write)) return false;
  transaction.writes.push_back(write);
  if (write.kind != Write::Kind::Row) ++times_locked_[write.table->id];
  if (transaction.is_large && transaction.writes.size() % 4 == 0) add_to_log(LogEntry::Kind::Progress, transaction);
  return true;
}

void SourceDatabase::add_to_log(LogEntry::Kind kind, const SourceTransaction& transaction) {
  const auto held = std::ranges::find_if(open_, [&](const auto& one) { return one->id == transaction.id; });
  log_.push_back({kind, *held, transaction.writes.size(), clock_.wall_time()});
}

void SourceDatabase::commit(SourceTransaction& transaction, Instant::duration time_hidden) {
  add_to_log(LogEntry::Kind::Commit, transaction);
  if (!transaction.writes.empty()) history_.emplace(log_.size(), after_writes(history_.rbegin()->second, transaction));
  transaction.visible_at = clock_.now() + time_hidden;
  show_commits(clock_.now());
}

void SourceDatabase::abort(SourceTransaction& transaction) {
  if (transaction.is_large) add_to_log(LogEntry::Kind::Abort, transaction);
  std::erase_if(open_, [id = transaction.id](const auto& one) { return one->id == id; });
}

void SourceDatabase::show_commits(Instant now) {
  std::erase_if(open_, [&](const std::shared_ptr<SourceTransaction>& transaction) {
    if (!transaction->visible_at || *transaction->visible_at > now) return false;
    visible_ = after_writes(std::move(visible_), *transaction);
    return true;
  });
}

Snapshot SourceDatabase::snapshot() const {
  Snapshot snapshot{.first_unseen = next_transaction_};
  for (const std::shared_ptr<SourceTransaction>& transaction : open_) snapshot.open.push_back(transaction->id);
  return snapshot;
}

bool SourceDatabase::is_locked(TableId table) const {
  return std::ranges::any_of(open_, [&](const std::shared_ptr<SourceTransaction>& transaction) {
    return std::ranges::any_of(transaction->writes, [&](const Write& write) {
      return write.table->id == table && write.kind != Write::Kind::Row;
    });
  });
}

void SourceDatabase::fail_over() {
  for (LogIndex index = confirmed.value_or(0); index < log_.size(); ++index) log_[index].transaction->marker = 0;
  ++failovers;
}

}  // namespace fanlog::test
