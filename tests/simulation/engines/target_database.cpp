#include "tests/simulation/engines/target_database.h"

#include <algorithm>

#include "sink/target/net_changes.h"

namespace fanlog::test {
namespace {

// Applies single changes to one table's rows.
struct RowEditor {
  // Removes the row that `row` identifies, and returns it if there was one.
  std::optional<Values> take(Row row) {
    const Values sought = read_row(row, columns);
    const auto found = std::ranges::find_if(
        rows, [&](const Values& held) { return has_key ? held[kIdColumn] == sought[kIdColumn] : held == sought; });
    if (found == rows.end()) return std::nullopt;
    const Values taken = std::exchange(*found, rows.back());
    rows.pop_back();
    return taken;
  }

  void insert(Row row) {
    if (has_key && take(row)) ++drift.inserts_over_a_row;
    rows.push_back(read_row(row, columns));
  }

  void update(const Change& change) {
    const std::optional<Values> moved = change.before.empty() ? std::nullopt : take(change.before);
    const std::optional<Values> in_place = has_key ? take(change.after) : std::nullopt;
    if (moved && in_place) ++drift.inserts_over_a_row;
    if (!(change.before.empty() ? in_place : moved)) ++drift.updates_of_no_row;
    if (!moved && !in_place && has_unchanged_cell(change.after)) {
      ++drift.rows_not_restored;
      return;
    }
    rows.push_back(read_row(change.after, columns, moved.value_or(in_place.value_or(Values()))));
  }

  Rows& rows;
  const std::vector<ColumnId>& columns;
  const bool has_key;
  Drift drift;
};

}  // namespace

TargetTable& TargetContents::edit(TableId table) {
  std::shared_ptr<const TargetTable>& shared = tables[table];
  auto own = shared ? std::make_shared<TargetTable>(*shared) : std::make_shared<TargetTable>();
  shared = own;
  return *own;
}

bool TargetContents::has_writes_under_way() const {
  return !outbox.empty() || std::any_of(journal.begin(), journal.end(), [](const auto& entry) {
    return entry.first >= kFirstProposalKey && entry.first < kEndOfProposalKeys;
  });
}

void SinkTransaction::note_writes(TableId table, std::span<const Change> changes) {
  const TargetTable& written = *contents.tables.at(table);
  if (!written.is_written || written.is_loading) return;
  for (const Change& change : changes) {
    if (change.operation == Operation::Truncate) locked_tables.insert(table);
    for (const Row row : {change.before, change.after}) {
      if (!row.empty()) locked_rows.emplace(table, read_row(row, written.columns)[kIdColumn]);
    }
  }
}

Values read_row(Row row, const std::vector<ColumnId>& columns, const Values& old) {
  Values values{};
  ByteReader cells(row);
  for (const ColumnId column : columns) {
    const Cell cell = take_cell(cells);
    if (cell.is_null()) continue;
    const std::optional<uint32_t> value = cell.is_unchanged() ? old[column] : value_of(column, cell.bytes);
    if (!value) throw Error("no such value was ever written: {}", cell.bytes);
    values[column] = *value;
  }
  if (!cells.done()) throw Error("a row has too many cells");
  return values;
}

Drift apply_changes(Rows& rows, const std::vector<ColumnId>& columns, bool has_key, std::span<const Change> changes) {
  RowEditor editor{rows, columns, has_key};
  for (const Change& change : changes) {
    if (change.operation == Operation::Insert) editor.insert(change.after);
    if (change.operation == Operation::Update) editor.update(change);
    if (change.operation == Operation::Delete && !editor.take(change.before)) ++editor.drift.deletes_of_no_row;
    if (change.operation == Operation::Truncate) rows.clear();
  }
  return editor.drift;
}

void TargetDatabase::commit(TargetContents contents) {
  commits_.push_back(std::move(contents));
  ++commit_count_;
  on_commit();
}

void TargetDatabase::flush_up_to(size_t count) {
  const size_t kept = std::min(commits_.size(), commit_count_ - count + 1);
  commits_.erase(commits_.begin(), commits_.end() - static_cast<ptrdiff_t>(kept));
}

void TargetDatabase::crash(Dice& dice) {
  commits_.resize(1 + dice.below(commits_.size()));
  flush();
}

bool TargetDatabase::restore_backup() {
  if (backup_) commits_ = {*backup_};
  return backup_.has_value();
}

std::optional<TableId> TargetDatabase::tamper(Dice& dice) {
  if (committed().tables.empty() || sinks_transaction != nullptr) return std::nullopt;
  const TableId id = dice.pick(committed().tables).first;
  if (committed().tables.at(id)->is_loading || committed().tables.at(id)->rows.empty()) return std::nullopt;
  flush();
  TargetTable& table = commits_.back().edit(id);
  table.may_differ = true;
  Values& row = dice.pick(table.rows);
  if (const uint32_t choice = dice.below(3); choice == 0) {
    row = table.rows.back();
    table.rows.pop_back();
  } else if (choice == 1) {
    ++row[kRegionColumn];
  } else {
    Values copy = row;
    const auto has_same_key = [&](const Values& other) { return other[kIdColumn] == copy[kIdColumn]; };
    while (table.has_key && std::ranges::any_of(table.rows, has_same_key)) ++copy[kIdColumn];
    table.rows.push_back(copy);
  }
  return id;
}

}  // namespace fanlog::test
