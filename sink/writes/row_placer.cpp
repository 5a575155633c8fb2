#include "sink/writes/row_placer.h"

#include <algorithm>

#include "sink/rollback.h"
#include "sink/target/net_changes.h"

namespace fanlog {
namespace {

Row old_key_row(const Change& change) { return change.before.empty() ? change.after : change.before; }

std::vector<Row> rows_of(const RowVersions& versions) {
  std::vector<Row> rows;
  rows.reserve(versions.size());
  for (const auto& [key, version] : versions) rows.emplace_back(version.row);
  return rows;
}

// Rows that trade unique values can only be written after all of them have gone.
std::vector<Change> as_deletes_and_inserts(const std::vector<Change>& changes) {
  std::vector<Change> result;
  for (const Change& change : changes) {
    if (change.operation != Operation::Insert) result.push_back({Operation::Delete, old_key_row(change), {}});
  }
  for (const Change& change : changes) {
    if (change.operation != Operation::Delete) result.push_back({Operation::Insert, {}, change.after});
  }
  return result;
}

}  // namespace

RowPlacer::RowPlacer(TargetSession& session, HeldRows& held, HeldTable& table)
    : local_(*session.begin().local_writes()),
      rows_(*session.target().stored_rows()),
      held_(held),
      table_(table),
      view_(table.view()),
      has_rivals_(!local_.has_one_writer()) {}

RowPlacer::Keys RowPlacer::keys_of(const Change& change) {
  Keys keys{table_.key_of(old_key_row(change))};
  keys.after = change.before.empty() || change.after.empty() ? keys.before : table_.key_of(change.after);
  return keys;
}

void RowPlacer::take_outbox() {
  held_.take_all([&](const HeldTable& table, const std::string& key) {
    if (&table == &table_ && written_.contains(key)) throw Rollback("an application wrote a row just before the sink");
  });
}

void RowPlacer::note_written(std::span<const Change> changes) {
  if (!has_rivals_) return;
  for (const Change& change : changes) {
    // Any other change has met a row, which was locked.
    if (change.operation == Operation::Insert || !change.before.empty()) written_.insert(keys_of(change).after);
  }
}

void RowPlacer::check_written_keys() {
  if (!written_.empty()) take_outbox();
  written_.clear();
}

// Held rows are not written, so a row that applications keep busy is never waited for.
bool RowPlacer::lock_rows_of(std::span<const Change> changes) {
  std::vector<Row> wanted;
  for (const Change& change : changes) {
    for (const Row row : {change.before, change.after}) {
      if (!row.empty() && (!table_.holds_any() || !table_.holds(table_.key_of(row)))) wanted.push_back(row);
    }
  }
  if (has_rivals_ && !wanted.empty()) local_.lock_rows(view_, wanted);
  return !wanted.empty();
}

Drift RowPlacer::apply(std::span<const Change> changes) {
  const auto last_truncate = std::find_if(changes.rbegin(), changes.rend(),
                                          [](const Change& change) { return change.operation == Operation::Truncate; });
  if (last_truncate != changes.rend()) truncate();
  changes = changes.last(static_cast<size_t>(last_truncate - changes.rbegin()));
  route(changes);
  check_written_keys();
  return drift_;
}

void RowPlacer::repair(std::span<const Change> changes) {
  if (lock_rows_of(changes)) take_outbox();
  std::vector<Change> direct;
  for (const Change& change : changes) {
    const Keys keys = keys_of(change);
    is_held(keys) ? put_aside(change, keys) : direct.push_back(change);
  }
  rows_.repair(view_, direct);
  note_written(direct);
  check_written_keys();
}

void RowPlacer::truncate() {
  const TableView* view = &view_;
  local_.lock_tables({&view, 1});
  take_outbox();
  const Change change{Operation::Truncate};
  rows_.apply(view_, {&change, 1});
  show_local_rows();
}

void RowPlacer::route(std::span<const Change> changes) {
  if (!table_.holds_any()) return write(changes);
  std::vector<Change> direct;
  for (const Change& change : changes) {
    const Keys keys = keys_of(change);
    if (!is_held(keys)) {
      direct.push_back(change);
      continue;
    }
    // The change's other row may not be held, and must then have its earlier changes.
    if (keys.before != keys.after) write(std::exchange(direct, {}));
    put_aside(change, keys);
  }
  write(direct);
}

// No change is of a row that is known to be held.
void RowPlacer::write(std::span<const Change> changes) {
  if (changes.empty()) return;
  if (table_.holds_any() || has_rivals_) {
    if (local_.try_apply(view_, changes)) return note_written(changes);
    if (has_rivals_) take_outbox();
  }
  if (!table_.holds_any()) {
    drift_ += rows_.apply(view_, changes);
    return note_written(changes);
  }
  if (changes.size() == 1) return write_refused(changes.front());
  route(changes.first(changes.size() / 2));
  route(changes.subspan(changes.size() / 2));
}

void RowPlacer::write_refused(const Change& change) {
  const Keys keys = keys_of(change);
  if (is_held(keys)) return put_aside(change, keys);
  std::vector<Row> rows{old_key_row(change)};
  if (keys.before != keys.after) rows.push_back(change.after);
  RowVersions present = read(rows);
  // A row that has come in between must be known as pending before it is judged.
  if (has_rivals_) take_outbox();
  if (is_held(keys)) return put_aside(change, keys);
  const bool meets_drift = present.contains(keys.before) == (change.operation == Operation::Insert) ||
                           (keys.before != keys.after && present.contains(keys.after));
  note_written({&change, 1});
  if (meets_drift) {
    drift_ += rows_.apply(view_, {&change, 1});
    return;
  }
  if (change.operation != Operation::Insert) table_.set_aside(keys.before, std::move(present[keys.before]), true);
  if (!change.after.empty() && !table_.holds(keys.after)) {
    table_.set_aside(keys.after, {std::string(change.after), false}, true);
  }
  put_aside(change, keys);
}

// Returns nothing if the source has no such row.
std::string RowPlacer::source_row(const std::string& key, Row key_row) {
  if (!table_.holds(key)) {
    RowVersions present = read({key_row});
    return std::move(present[key].row);
  }
  // One reading of the log serves all rows that may follow.
  if (!table_.aside().contains(key)) {
    for (auto& [other, version] : held_.source_versions(table_)) {
      if (!table_.aside().contains(other)) table_.set_aside(other, std::move(version));
    }
  }
  const RowVersion& version = table_.aside().at(key).version;
  return version.exists ? version.row : std::string();
}

void RowPlacer::put_aside(const Change& change, const Keys& keys) {
  std::string row(change.after);
  if (has_unchanged_cell(row)) {
    const std::string old = source_row(keys.before, old_key_row(change));
    if (old.empty()) {
      drift_ += {.updates_of_no_row = 1, .rows_not_restored = 1};
      return;
    }
    row = fill_unchanged_cells(row, old);
  }
  if (change.operation == Operation::Delete || keys.before != keys.after) {
    const Change removal{Operation::Delete, change.before, {}};
    table_.holds(keys.before) ? table_.note_arrival(keys.before, {std::string(change.before), false})
                              : write({&removal, 1});
  }
  if (change.operation == Operation::Delete) return;
  if (table_.holds(keys.after)) return table_.note_arrival(keys.after, {std::move(row)});
  const Change arrival{Operation::Insert, {}, row};
  write({&arrival, 1});
}

RowVersions RowPlacer::read(const std::vector<Row>& keys) {
  RowVersions present;
  if (keys.empty()) return present;
  for (std::string& row : local_.read_rows(view_, keys)) {
    std::string key = table_.key_of(row);
    present.emplace(std::move(key), RowVersion{std::move(row)});
  }
  return present;
}

// The deletes come first, as they make room. The changes point into both arguments.
std::vector<Change> RowPlacer::changes_toward(const RowVersions& wanted, const RowVersions& present) {
  std::vector<Change> changes;
  for (const auto& [key, version] : wanted) {
    if (!version.exists && present.contains(key)) changes.push_back({Operation::Delete, present.at(key).row, {}});
  }
  for (const auto& [key, version] : wanted) {
    const auto found = present.find(key);
    if (!version.exists || (found != present.end() && found->second.row == version.row)) continue;
    changes.push_back({found == present.end() ? Operation::Insert : Operation::Update, {}, version.row});
  }
  return changes;
}

void RowPlacer::write_halves(std::span<const Change> changes, std::vector<Change>& refused) {
  if (changes.empty() || local_.try_apply(view_, changes)) return;
  // A new constraint may refuse every row, and finding each would keep the table locked for two failed tries a row.
  constexpr size_t kMostSingledOut = 100;
  if (changes.size() == 1 || refused.size() >= kMostSingledOut) {
    refused.insert(refused.end(), changes.begin(), changes.end());
    return;
  }
  write_halves(changes.first(changes.size() / 2), refused);
  write_halves(changes.subspan(changes.size() / 2), refused);
}

std::vector<Change> RowPlacer::write_what_fits(std::vector<Change> changes) {
  // Each round can make room for the next. A long chain of rows that move up one by one is left to the last try.
  constexpr int kMostPlacingRounds = 3;
  for (int round = 0; round < kMostPlacingRounds; ++round) {
    std::vector<Change> refused;
    write_halves(changes, refused);
    const bool is_stuck = refused.size() == changes.size();
    changes = std::move(refused);
    if (is_stuck) break;
  }
  if (changes.size() > 1 && local_.try_apply(view_, as_deletes_and_inserts(changes))) changes.clear();
  return changes;
}

void RowPlacer::lock_aside_rows(const std::set<std::string>& keys) {
  if (!has_rivals_ || keys.empty()) return;
  std::vector<Row> rows;
  rows.reserve(keys.size());
  for (const std::string& key : keys) rows.emplace_back(table_.aside().at(key).version.row);
  local_.lock_rows(view_, rows);
}

void RowPlacer::place_due_rows() {
  RowVersions wanted;
  for (const std::string& key : table_.due()) wanted.emplace(key, table_.aside().at(key).version);
  const RowVersions present = read(rows_of(wanted));
  take_outbox();
  std::erase_if(wanted, [&](const auto& row) { return table_.is_pending(row.first); });
  std::vector<Change> refused = write_what_fits(changes_toward(wanted, present));
  std::set<std::string> waiting;
  for (const Change& change : refused) waiting.insert(keys_of(change).before);
  for (const auto& [key, version] : wanted) {
    if (waiting.contains(key)) continue;
    if (has_rivals_ && !present.contains(key)) written_.insert(key);
    table_.drop_aside(key);
  }
  if (has_rivals_ && !refused.empty()) take_outbox();
  // No local row can be in the way, so the target's own error is to be shown.
  if (!refused.empty() && !table_.has_pending_rows()) {
    refused = as_deletes_and_inserts(refused);
    rows_.apply(view_, refused);
    note_written(refused);
    table_.drop_all_aside();
  }
  check_written_keys();
}

std::set<std::string> RowPlacer::update_pending_rows(RowVersions wanted) {
  const RowVersions present = read(rows_of(wanted));
  std::erase_if(wanted, [&](const auto& row) { return !present.contains(row.first); });
  const std::vector<Change> changes = changes_toward(wanted, present);
  for (const Change& change : changes) table_.pin(table_.key_of(change.after));
  std::vector<Change> refused;
  write_halves(changes, refused);
  std::set<std::string> keys;
  for (const Change& change : refused) keys.insert(table_.key_of(change.after));
  return keys;
}

void RowPlacer::pin_rows() {
  for (auto& [key, version] : held_.source_versions(table_)) table_.set_aside(key, std::move(version), true);
}

void RowPlacer::show_source_rows() {
  const RowVersions wanted = held_.source_versions(table_);
  const RowVersions present = read(rows_of(wanted));
  const std::vector<Change> refused = write_what_fits(changes_toward(wanted, present));
  if (!refused.empty()) rows_.apply(view_, as_deletes_and_inserts(refused));
  table_.drop_all_aside();
}

void RowPlacer::show_local_rows() {
  table_.drop_all_aside();
  const RowVersions wanted = held_.local_versions(table_);
  const RowVersions present = read(rows_of(wanted));
  for (const auto& [key, version] : wanted) {
    const auto found = present.find(key);
    table_.set_aside(key, found == present.end() ? RowVersion{version.row, false} : found->second, true);
  }
  write_what_fits(changes_toward(wanted, present));
}

}  // namespace fanlog
