#include "origin/writes/write_plan.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace fanlog {
namespace {

bool have_same_shape(const WritePlan::Write& one, const WritePlan::Write& other) {
  const auto is_alike = [](Cell left, Cell right) { return left.is_unchanged() == right.is_unchanged(); };
  return one.row->table == other.row->table && one.operation == other.operation &&
         std::ranges::equal(one.cells, other.cells, is_alike);
}

// Statements run in the order of these.
using StatementPlace = std::tuple<size_t, int64_t, TableId, bool, std::string>;

StatementPlace place_of(const WritePlan::Write& write) {
  const CellMap& table = *write.row->table;
  const auto depth = static_cast<int64_t>(table.depth);
  std::string columns;
  for (const Cell cell : write.cells) columns += cell.is_unchanged() ? '-' : 'x';
  return {write.round, write.operation == Operation::Delete ? -1 - depth : depth, table.table->id,
          write.operation == Operation::Insert, std::move(columns)};
}

uint64_t run_statement(WriteSession& session, const std::vector<const WritePlan::Write*>& writes) {
  const WritePlan::Write& first = *writes.front();
  const CellMap& table = *first.row->table;
  std::vector<ColumnId> columns;
  for (size_t cell = 0; cell < first.cells.size(); ++cell) {
    if (!first.cells[cell].is_unchanged()) columns.push_back(table.columns[cell]->id);
  }
  std::vector<Row> keys;
  std::string packed;
  std::vector<size_t> ends;
  for (const WritePlan::Write* write : writes) {
    if (first.operation != Operation::Insert) keys.emplace_back(write->row->key);
    if (first.operation == Operation::Delete) continue;
    for (const Cell cell : write->cells) {
      if (!cell.is_unchanged()) put_cell(packed, cell);
    }
    ends.push_back(packed.size());
  }
  std::vector<Row> rows;
  rows.reserve(ends.size());
  for (size_t start = 0; const size_t end : ends) {
    rows.push_back(Row(packed).substr(start, end - start));
    start = end;
  }
  return session.write_rows({*table.table, first.operation, keys, columns, rows});
}

}  // namespace

void WritePlan::note_trend(std::string& trend, size_t cell, char direction) {
  trend += std::to_string(cell);
  trend += direction;
}

bool WritePlan::merge(size_t earlier, const Write& write) {
  Write& merged = writes_[earlier];
  if (keeps_order_ || write.operation != Operation::Update || merged.operation == Operation::Delete) return false;
  if (!write.trend.empty()) {
    if (merged.operation == Operation::Insert) return false;
    const bool goes_on = merged.trend == write.trend && write.trend.find(kNoDirection) == std::string::npos;
    if (!merged.trend.empty() && !goes_on) return false;
  }
  before_merges_.emplace_back(earlier, merged);
  if (!write.trend.empty()) merged.trend = write.trend;
  for (size_t cell = 0; cell < write.cells.size(); ++cell) {
    if (!write.cells[cell].is_unchanged()) merged.cells[cell] = write.cells[cell];
  }
  return true;
}

void WritePlan::add(Write write) {
  size_t& last = last_writes_.try_emplace(write.row, kNoWrite).first->second;
  const bool is_in_round = last != kNoWrite && writes_[last].round == round_;
  if (is_in_round && merge(last, write)) return;
  if (is_in_round || (keeps_order_ && !writes_.empty() && !have_same_shape(writes_.back(), write))) ++round_;
  former_last_writes_.emplace_back(write.row, std::exchange(last, writes_.size()));
  write.round = round_;
  writes_.push_back(std::move(write));
}

void WritePlan::settle() {
  settled_ = writes_.size();
  before_merges_.clear();
  former_last_writes_.clear();
}

void WritePlan::undo() {
  for (auto entry = before_merges_.rbegin(); entry != before_merges_.rend(); ++entry) {
    writes_[entry->first] = std::move(entry->second);
  }
  for (auto entry = former_last_writes_.rbegin(); entry != former_last_writes_.rend(); ++entry) {
    last_writes_[entry->first] = entry->second;
  }
  writes_.resize(settled_);
  round_ = writes_.empty() ? 0 : writes_.back().round;
  settle();
}

void WritePlan::run(WriteSession& session, bool has_effects) const {
  std::map<StatementPlace, std::vector<const Write*>> statements;
  for (const Write& write : writes_) statements[place_of(write)].push_back(&write);
  if (has_effects && statements.size() > 1) throw Entangled();
  for (const auto& [place, writes] : statements) {
    if (run_statement(session, writes) == writes.size() || has_effects) continue;
    const CachedRow& row = *writes.front()->row;
    throw WriteRefused("conflict", fmt::format("the source did not write {}", row.table->describe(row.key)));
  }
}

}  // namespace fanlog
