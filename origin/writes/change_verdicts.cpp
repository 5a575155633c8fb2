// Judges each change of a ChangeRun against the row that the source has, or will have after the changes before it.

#include <algorithm>

#include "origin/writes/change_run.h"
#include "origin/writes/rewritten_columns.h"
#include "scheme/writes/counter.h"

namespace fanlog {
namespace {

using RowState = CachedRow::State;

[[noreturn]] void object_to(const ChangeRun::Entry& entry, std::string reason, std::string_view cause) {
  throw Objection(std::move(reason), fmt::format("{}: {}", entry.row->table->describe(entry.row->key), cause));
}

[[noreturn]] void object_to_hidden(const ChangeRun::Entry& entry, size_t cell) {
  object_to(entry, "rights",
            fmt::format("the sink's rules exclude or mask {}", entry.layout->table->columns[cell]->name));
}

bool is_checked(const ChangeRun::Entry& entry, size_t cell) {
  return std::ranges::count(entry.effects->checked_columns, entry.layout->table->columns[cell]->id) > 0;
}

// A copy may not keep a decimal's trailing zeros.
bool are_equal_numbers(std::string_view one, std::string_view other, bool as_doubles) {
  const Reading reading = as_doubles ? Reading::Float64 : Reading::Exact;
  Filter::Scratch scratch;
  const std::optional<std::string_view> key = sort_key(reading, one, scratch.left);
  return key && key == sort_key(reading, other, scratch.right);
}

}  // namespace

void ChangeRun::lock(CachedRow& row) {
  if (!row.is_locked) rows_.fetch(std::array{&row}, true);
  // Another change of this run may know the same row by the other text.
  if (row.is_respelt && !is_alone()) throw Entangled();
}

bool ChangeRun::is_same(const CellMap& table, const BoundLayout::Part& part, Cell present, Cell expected) {
  if (present == expected) return true;
  if (present.is_unchanged()) throw Entangled();
  if (present.is_null() || expected.is_null()) return false;
  const Column& column = *table.columns[part.cell];
  if (column.kind == ValueKind::Decimal && are_equal_numbers(present.bytes, expected.bytes, part.is_rounded))
    return true;
  const bool has_one_text =
      column.kind == ValueKind::Integer || column.kind == ValueKind::Boolean || column.kind == ValueKind::Text;
  return !has_one_text && session_.stores_alike(*table.table, column, present.bytes, expected.bytes);
}

void ChangeRun::require_kept_before(const Entry& entry, const ProposalProgress& progress) {
  const TableView& view = *entry.layout->view;
  const Truth is_kept = scope_.keeps(view, entry.row->cells, &progress.removed);
  if (is_kept == Truth::True || progress.unproven.contains({view.id(), entry.row->key})) return;
  if (is_kept == Truth::Unknown && !is_alone()) throw Entangled();
  object_to(entry, "rights", "the source's row is outside the sink's `where` or `follow`");
}

void ChangeRun::plan_write(const Entry& entry, WritePlan::Write write, ProposalProgress& progress) {
  CachedRow& row = *entry.row;
  const TableView& view = *entry.layout->view;
  former_rows_.emplace_back(&row, CachedRow{.state = row.state, .is_locked = row.is_locked, .cells = row.cells});
  row.is_locked = true;
  row.state = write.operation == Operation::Delete ? RowState::Absent : RowState::Present;
  if (write.operation != Operation::Update) row.cells = write.cells;
  for (size_t cell = 0; cell < write.cells.size(); ++cell) {
    if (!write.cells[cell].is_unchanged()) row.cells[cell] = write.cells[cell];
  }
  const bool is_there = row.state == RowState::Present;
  if ((view.is_followed || !progress.unproven.empty()) && (!is_there || row.table->key_of(row.cells) != row.key)) {
    if (view.is_followed) progress.removed.emplace(view.id(), row.key);
    progress.unproven.erase({view.id(), row.key});
  }
  const Truth is_kept = is_there ? scope_.keeps(view, row.cells) : Truth::True;
  if (is_kept == Truth::False) object_to(entry, "rights", "the new row is outside the sink's `where` or `follow`");
  if (is_kept == Truth::Unknown) progress.unproven[{view.id(), row.table->key_of(row.cells)}] = entry.layout;
  write.row = &row;
  plan_.add(std::move(write));
}

void ChangeRun::judge_insert(const Entry& entry, ProposalProgress& progress) {
  const BoundLayout& layout = *entry.layout;
  for (size_t part = 0; part < after_.size(); ++part) {
    if (layout.parts[part].is_hidden && !after_[part].is_null()) object_to_hidden(entry, layout.parts[part].cell);
  }
  WritePlan::Write write{.operation = Operation::Insert, .cells = proposed_cells(entry)};
  if (entry.row->state == RowState::Present) lock(*entry.row);
  if (entry.row->state != RowState::Present) return plan_write(entry, std::move(write), progress);

  if (!layout.copy_wins) object_to(entry, "conflict", "the source has a row of this key already");
  require_kept_before(entry, progress);
  if (entry.effects->on_update || !entry.effects->cascading_columns.empty()) {
    if (!is_alone()) throw Entangled();
    has_effects_ = true;
  }
  write.operation = Operation::Update;
  for (const size_t cell : layout.table->key) write.cells[cell] = Cell::unchanged();
  if (std::ranges::all_of(write.cells, &Cell::is_unchanged)) return;
  if (!entry.effects->checked_columns.empty()) WritePlan::note_trend(write.trend, 0, WritePlan::kNoDirection);
  std::vector<size_t> contested;
  for (size_t part = 0; part < layout.parts.size(); ++part) {
    const BoundLayout::Part& bound = layout.parts[part];
    if (bound.cell == CellMap::kNoCell || write.cells[bound.cell].is_unchanged()) continue;
    if (!is_same(*layout.table, bound, entry.row->cells[bound.cell], after_[part])) contested.push_back(part);
  }
  note_overwrite(entry, contested, write.cells, progress);
  plan_write(entry, std::move(write), progress);
}

// The source no longer has the old values of the `contested` parts. `cells` is what the change would set.
// Returns the cells in which the copy wins.
std::vector<size_t> ChangeRun::settle_contest(const Entry& entry, const std::vector<size_t>& contested,
                                              const std::vector<Cell>& cells) {
  if (contested.empty()) return {};
  const BoundLayout& layout = *entry.layout;
  std::vector<size_t> contested_cells;
  contested_cells.reserve(contested.size());
  for (const size_t part : contested) contested_cells.push_back(layout.parts[part].cell);
  const std::vector<size_t> rewritten = entry.effects->rewrites_updates
                                            ? find_rewritten_cells(session_, *entry.row, cells, contested_cells)
                                            : std::vector<size_t>();
  std::erase_if(contested_cells, [&](size_t cell) { return std::ranges::count(rewritten, cell) > 0; });
  for (const size_t part : contested) {
    const size_t cell = layout.parts[part].cell;
    if (layout.copy_wins || std::ranges::count(rewritten, cell) > 0) continue;
    object_to(entry, "conflict",
              fmt::format("{} is {} on the source, and was {} on the copy", layout.table->columns[cell]->name,
                          quote_cell(entry.row->cells[cell]), quote_cell(before_[part])));
  }
  return contested_cells;
}

void ChangeRun::note_overwrite(const Entry& entry, const std::vector<size_t>& contested, const std::vector<Cell>& cells,
                               ProposalProgress& progress) {
  const std::vector<size_t> lost = settle_contest(entry, contested, cells);
  if (!lost.empty()) progress.overwritten.note_update(*entry.row, cells, lost);
}

void ChangeRun::judge_update(const Entry& entry, ProposalProgress& progress) {
  const BoundLayout& layout = *entry.layout;
  const CellMap& table = *layout.table;
  CachedRow& row = *entry.row;
  lock(row);
  if (row.state != RowState::Present) object_to(entry, "missing", "the source has no such row");
  require_kept_before(entry, progress);

  WritePlan::Write write{.operation = Operation::Update, .cells = proposed_cells(entry)};
  std::vector<size_t> contested;
  for (size_t part = 0; part < layout.parts.size(); ++part) {
    const BoundLayout::Part& bound = layout.parts[part];
    if (bound.cell == CellMap::kNoCell || !changes_cell(part)) continue;
    if (bound.is_hidden) object_to_hidden(entry, bound.cell);
    const Cell present = row.cells[bound.cell];
    if (bound.is_counter && present.is_unchanged()) throw Entangled();
    // A NULL has no bytes, which are no number. Such a counter is compared like any other value.
    std::optional<CounterSum> sum;
    if (bound.is_counter) {
      sum = add_difference(table.columns[bound.cell]->kind, present.bytes, before_[part].bytes, after_[part].bytes);
    }
    if (is_checked(entry, bound.cell)) {
      WritePlan::note_trend(write.trend, bound.cell, !sum ? WritePlan::kNoDirection : sum->has_risen ? '+' : '-');
    }
    if (sum) {
      write.cells[bound.cell] = rows_.keep(std::move(sum->value));
    } else if (!bound.is_key && !is_same(table, bound, present, before_[part])) {
      // The source's own trigger or cascade may have made this very change, for an earlier one of the proposal.
      const bool may_be_alike = progress.has_had_effects || layout.copy_wins;
      if (!may_be_alike || !is_same(table, bound, present, after_[part])) contested.push_back(part);
    }
  }
  note_overwrite(entry, contested, write.cells, progress);
  // An update that changes nothing is sent for the sake of the source's triggers.
  const bool is_for_triggers = entry.effects->on_update && entry.change->before == entry.change->after;
  if (is_for_triggers || !std::ranges::all_of(write.cells, &Cell::is_unchanged))
    plan_write(entry, std::move(write), progress);
}

void ChangeRun::judge_delete(const Entry& entry, ProposalProgress& progress) {
  const BoundLayout& layout = *entry.layout;
  CachedRow& row = *entry.row;
  lock(row);
  if (row.state != RowState::Present) return;
  require_kept_before(entry, progress);

  std::vector<size_t> contested;
  std::vector<Cell> old_cells(row.cells.size(), Cell::unchanged());
  for (size_t part = 0; part < layout.parts.size(); ++part) {
    const BoundLayout::Part& bound = layout.parts[part];
    if (bound.cell == CellMap::kNoCell || bound.is_hidden || bound.is_key) continue;
    if (is_same(*layout.table, bound, row.cells[bound.cell], before_[part])) continue;
    contested.push_back(part);
    old_cells[bound.cell] = before_[part];
  }
  if (!settle_contest(entry, contested, old_cells).empty()) progress.overwritten.note_delete(row, layout);
  plan_write(entry, {.operation = Operation::Delete}, progress);
}

}  // namespace fanlog
