#include "tests/simulation/engines/writes/fake_local_writes.h"

#include <utility>

#include "tests/simulation/engines/writes/tables.h"

namespace fanlog::test {

bool keeps_amounts_unique(const TargetTable& table, std::span<const Change> changes) {
  if (!table.has_unique_amounts || table.may_differ) return true;
  Rows rows = table.rows;
  return std::ranges::all_of(changes, [&](const Change& change) {
    apply_changes(rows, table.columns, true, {&change, 1});
    return !has_equal_amounts(rows);
  });
}

SinkTransaction& FakeLocalWrites::open() {
  connection_.call();
  FANLOG_ASSERT(database_.sinks_transaction != nullptr);
  return *database_.sinks_transaction;
}

const TargetTable& FakeLocalWrites::live_table(const TableView& view) {
  const TargetTable& table = *open().contents.tables.at(view.id());
  access_.trace.expect(!table.staged, "reads or tries changes on t{} during its load", view.id());
  return table;
}

bool FakeLocalWrites::has_commits() {
  connection_.call();
  return !database_.committed().outbox.empty();
}

TakenCommits FakeLocalWrites::take_commits(size_t /*most_bytes*/) {
  PersistentMap<uint32_t, std::shared_ptr<const LocalCommit>>& outbox = open().contents.outbox;
  if (last_part_) return {{*std::exchange(last_part_, std::nullopt)}, !outbox.empty()};
  TakenCommits taken;
  std::vector<uint32_t> tokens;
  for (const auto& [token, commit] : outbox) {
    // A commit without a boundary joins the next, and no take ends between the two.
    const bool joins = !taken.commits.empty() && !taken.commits.back().is_one_transaction;
    taken.has_more = !joins && taken.commits.size() >= (database_.gives_parts ? 1 : database_.commits_in_take);
    if (taken.has_more) break;
    tokens.push_back(token);
    if (!joins) taken.commits.emplace_back();
    std::vector<LocalChange>& changes = taken.commits.back().changes;
    changes.insert(changes.end(), commit->changes.begin(), commit->changes.end());
    taken.commits.back().is_one_transaction = commit->is_one_transaction;
  }
  for (const uint32_t token : tokens) outbox.erase(token);
  if (!database_.gives_parts || taken.commits.empty()) return taken;
  LocalCommit& part = taken.commits.back();
  last_part_ = LocalCommit{.is_one_transaction = part.is_one_transaction};
  if (access_.dice.one_in(2)) {
    last_part_->changes = {part.changes.back()};
    part.changes.pop_back();
  }
  part.is_continued = true;
  return taken;
}

void FakeLocalWrites::lock_rows(const TableView& view, std::span<const Row> keys) {
  const TargetTable& table = live_table(view);
  if (access_.flaw == Flaw::NoRowLocks) return;
  for (const Row key : keys) {
    const uint32_t id = read_row(key, table.columns)[kIdColumn];
    if (find_row(table.rows, id) != nullptr) database_.sinks_transaction->locked_rows.emplace(view.id(), id);
  }
}

void FakeLocalWrites::lock_tables(std::span<const TableView* const> views) {
  SinkTransaction& transaction = open();
  for (const TableView* view : views) transaction.locked_tables.insert(view->id());
}

std::vector<std::string> FakeLocalWrites::read_rows(const TableView& view, std::span<const Row> keys) {
  const TargetTable& table = live_table(view);
  std::vector<std::string> rows;
  for (const Row key : keys) {
    const Values* row = find_row(table.rows, read_row(key, table.columns)[kIdColumn]);
    if (row != nullptr) rows.push_back(pack_row(*row, table.columns));
  }
  return rows;
}

bool FakeLocalWrites::try_apply(const TableView& view, std::span<const Change> changes) {
  const TargetTable& table = live_table(view);
  SinkTransaction& transaction = *database_.sinks_transaction;
  if (!keeps_amounts_unique(table, changes)) {
    access_.trace.count("collision in a unique index");
    // A pending row that does not fit among the rows of a load or a new index cannot be shown.
    if (changes.size() == 1 && transaction.locked_tables.contains(view.id())) {
      transaction.contents.own_rows.erase(own_row_key(view.id(), read_row(changes[0].after, table.columns)[kIdColumn]));
    }
    return false;
  }
  Rows rows = table.rows;
  if (apply_changes(rows, table.columns, true, changes).total() != 0) return false;
  transaction.note_writes(view.id(), changes);
  transaction.contents.edit(view.id()).rows = std::move(rows);
  return true;
}

void FakeLocalWrites::write_journal(std::span<const JournalEntry> entries) {
  PersistentMap<std::string, std::string>& journal = open().contents.journal;
  for (const auto& [key, value] : entries) {
    value ? journal.set(key, *value) : journal.erase(key);
    if (value && key < kFirstProposalKey) access_.trace.count("row set aside");
  }
}

std::vector<JournalEntry> FakeLocalWrites::read_journal(std::string_view first, std::string_view end,
                                                        size_t most_bytes) {
  connection_.call();
  const SinkTransaction* transaction = database_.sinks_transaction;
  std::vector<JournalEntry> entries;
  size_t bytes = 0;
  for (const auto& [key, value] : (transaction != nullptr ? transaction->contents : database_.committed()).journal) {
    if (key < first) continue;
    if (key >= end || bytes >= most_bytes) break;
    entries.push_back({key, value});
    bytes += key.size() + value.size();
  }
  return entries;
}

}  // namespace fanlog::test
