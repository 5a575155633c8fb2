#include "origin/cascade/cascade_run.h"

#include <algorithm>
#include <numeric>

namespace fanlog {
namespace {

// InnoDB refuses a statement whose cascade goes half as deep.
constexpr int kDeepestCascade = 32;

// An entry is the operation, a number that is 0 for a change of one row and otherwise counts the references from 1, and
// two rows.
std::string journal_entry(const ChildRows& rows, Operation operation, size_t reference, std::span<const Cell> before,
                          std::span<const Cell> after) {
  std::string entry(1, static_cast<char>(operation));
  put_varint(entry, reference);
  put_sized(entry, rows.pack(before));
  return entry + rows.pack(after);
}

Operation operation_of(const CascadeLink& link, Operation of_parent) {
  return of_parent == Operation::Delete && link.on_delete == ReferentialAction::Cascade ? of_parent : Operation::Update;
}

ReferentialAction action_of(const CascadeLink& link, Operation of_parent) {
  return of_parent == Operation::Delete ? link.on_delete : link.on_update;
}

}  // namespace

ChildRows& CascadeRun::rows_of(TableId table) {
  return rows_.try_emplace(table, state_->indexes.at(table)).first->second;
}

bool CascadeRun::is_usable(TableId table) const {
  return !losses_.indexes.contains(table) &&
         (table == replayed_ || state_->indexes.at(table).stage == ChildIndex::Stage::Ready);
}

CascadeRun::Losses CascadeRun::take_losses() {
  lost_links_.clear();
  return std::exchange(losses_, {});
}

void CascadeRun::change(TableId table, Operation operation, Cells before, Cells after, bool cascades) {
  depth_ = 0;
  replayed_ = 0;
  if (operation == Operation::Insert) before = {};
  if (operation == Operation::Delete) after = {};
  ChildRows::Found old;
  if (const auto index = state_->indexes.find(table); index != state_->indexes.end()) {
    keep(index->second, operation, before, after, old);
  }
  if (!cascades || operation == Operation::Insert) return;
  // A minimal image has only the key, and the index may know the rest.
  std::vector<Cell> known(before.begin(), before.end());
  known.resize(std::max(before.size(), after.size()), Cell::unchanged());
  for (size_t i = 0; i < old.cells.size(); ++i) {
    if (known[i].is_unchanged()) known[i] = old.cells[i];
  }
  follow_links(table, operation, known, after);
}

void CascadeRun::keep(const ChildIndex& index, Operation operation, Cells before, Cells after, ChildRows::Found& old) {
  const TableId table = index.definition->table->id;
  if (index.stage == ChildIndex::Stage::Unread) return;
  ChildRows& rows = rows_of(table);
  if (operation == Operation::Update && !rows.is_affected_by(before, after)) return;
  if (index.stage == ChildIndex::Stage::Reading)
    return outlets_.journal(index, journal_entry(rows, operation, 0, before, after));
  if (!rows.apply(store_, operation, before, after, old)) losses_.indexes.insert(table);
}

void CascadeRun::follow_links(TableId parent, Operation operation, Cells before, Cells after) {
  const auto links = state_->links.find(parent);
  if (links == state_->links.end()) return;
  for (const CascadeLink& link : links->second) {
    if (action_of(link, operation) == ReferentialAction::None || (replayed_ != 0 && link.child != replayed_)) continue;
    follow_link(link, operation, before, after);
  }
}

// The source acts on any change of a value's bytes, even if the new value is equal to the old. CASCADE then copies only
// the columns that changed.
void CascadeRun::follow_link(const CascadeLink& link, Operation operation, Cells before, Cells after) {
  const auto is_changed = [&](size_t place) { return !after[place].is_unchanged() && after[place] != before[place]; };
  if (operation == Operation::Update && std::ranges::none_of(link.parent_cells, is_changed)) return;
  if (std::ranges::any_of(link.parent_cells, [&](size_t place) { return before[place].is_null(); })) return;
  if (std::ranges::any_of(link.parent_cells, [&](size_t place) { return before[place].is_unchanged(); })) {
    return lose(link, operation, "the log lacks its parent's old values");
  }
  const ChildIndex& index = state_->indexes.at(link.child);
  Action action{link.reference, operation_of(link, operation)};
  action.pattern.assign(rows_of(link.child).width(), Cell::unchanged());
  action.values = action.pattern;
  for (size_t i = 0; i < link.child_cells.size(); ++i) {
    const size_t place = link.parent_cells[i];
    action.pattern[link.child_cells[i]] = before[place];
    if (action_of(link, operation) == ReferentialAction::SetNull) {
      action.values[link.child_cells[i]] = Cell::null();
    } else if (operation == Operation::Update && is_changed(place)) {
      action.values[link.child_cells[i]] = after[place];
    }
  }
  if (is_usable(link.child)) return act(link.child, action);
  const std::string reason = "the origin has yet to read its keys";
  if (index.stage != ChildIndex::Stage::Reading) return lose(link, operation, reason);
  // The copies miss this change, but the index need not, so it gets ready however often the parents change.
  outlets_.journal(
      index, journal_entry(rows_of(link.child), action.operation, link.reference + 1, action.pattern, action.values));
  losses_.tables.emplace(link.child, reason);
  const auto beneath = state_->links.find(link.child);
  if (beneath == state_->links.end()) return;
  // The replay follows the table's keys to itself. Through those, a delete can become an update of other rows.
  for (const CascadeLink& own : beneath->second) {
    if (own.child != link.child) continue;
    for (const Operation each : {Operation::Update, Operation::Delete}) lost_links_.emplace(&own, each);
  }
  lose_beneath(link.child, action.operation, link.child_cells, reason);
  for (const CascadeLink& own : beneath->second) {
    if (own.child == link.child) lose_beneath(link.child, Operation::Update, own.child_cells, reason);
  }
}

void CascadeRun::act(TableId child, const Action& action) {
  ChildRows& rows = rows_of(child);
  std::optional<KeyRange> family = rows.find_family(store_, action.reference, action.pattern);
  if (!family || depth_ >= kDeepestCascade)
    return lose(child, "only the source can compare the values of its foreign key");
  ++depth_;
  const std::string first = family->first;
  while (family->first < family->end && is_usable(child)) {
    for (const StoreEntry& member : store_.take(*family)) {
      ChildRows::Found row;
      if (!is_usable(child) || !rows.find_member(store_, first, member.key, row)) continue;
      for (uint64_t copies = row.copies; copies > 0; --copies) act_on_row(child, action, row);
    }
    if (replayed_ == 0) outlets_.pace();
  }
  --depth_;
  if (!is_usable(child)) lose(child, "the origin has lost track of its keys");
}

void CascadeRun::act_on_row(TableId child, const Action& action, const ChildRows::Found& row) {
  std::vector<Cell> after;
  if (action.operation == Operation::Update) {
    after = row.cells;
    for (size_t i = 0; i < after.size(); ++i) {
      if (!action.values[i].is_unchanged()) after[i] = action.values[i];
    }
    // A row whose new key sorts later in the same family comes by twice.
    if (after == row.cells) return;
  }
  ChildRows::Found old;
  if (!rows_of(child).apply(store_, action.operation, row.cells, after, old)) {
    losses_.indexes.insert(child);
    return;
  }
  if (replayed_ == 0) outlets_.route(child, action.operation, row.cells, after);
  follow_links(child, action.operation, row.cells, after);
}

void CascadeRun::replay(TableId table, std::string_view entry) {
  depth_ = 0;
  replayed_ = table;
  ByteReader reader(entry);
  Action action{.operation = static_cast<Operation>(reader.byte())};
  const uint64_t reference = reader.varint();
  ChildRows& rows = rows_of(table);
  rows.unpack(reader.sized(), action.pattern);
  rows.unpack(reader.rest(), action.values);
  if (reference != 0) {
    action.reference = reference - 1;
    return act(table, action);
  }
  ChildRows::Found old;
  if (!rows.apply(store_, action.operation, action.pattern, action.values, old)) losses_.indexes.insert(table);
}

void CascadeRun::lose(TableId table, const std::string& reason) {
  losses_.tables.emplace(table, reason);
  losses_.indexes.insert(table);
  std::vector<size_t> cells(rows_of(table).width());
  std::iota(cells.begin(), cells.end(), 0);
  for (const Operation operation : {Operation::Update, Operation::Delete})
    lose_beneath(table, operation, cells, reason);
}

void CascadeRun::lose(const CascadeLink& link, Operation operation, const std::string& reason) {
  if (!lost_links_.emplace(&link, operation).second) return;
  losses_.tables.emplace(link.child, reason);
  losses_.indexes.insert(link.child);
  lose_beneath(link.child, operation_of(link, operation), link.child_cells, reason);
}

// Rows of `parent` that are not known were deleted, or updated in `cells`.
void CascadeRun::lose_beneath(TableId parent, Operation operation, const std::vector<size_t>& cells,
                              const std::string& reason) {
  const auto links = state_->links.find(parent);
  if (links == state_->links.end()) return;
  for (const CascadeLink& link : links->second) {
    const bool is_hit = operation == Operation::Delete ||
                        std::ranges::find_first_of(link.parent_cells, cells) != link.parent_cells.end();
    if (is_hit && action_of(link, operation) != ReferentialAction::None) lose(link, operation, reason);
  }
}

}  // namespace fanlog
