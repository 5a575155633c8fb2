#pragma once

#include <set>
#include <span>
#include <string>
#include <unordered_set>

#include "sink/writes/held_rows.h"

namespace fanlog {

// Writes one table that applications write too, and keeps off its held rows. The table must not be loading. Each call
// may throw Rollback.
//
// The sink learns of a local commit only when it takes the outbox. So it first locks the rows that it is about to
// write, then takes the outbox, and only then decides. A key without a row cannot be locked, so it takes the outbox
// once more at the end, and starts again if an application has used such a key meanwhile.
class RowPlacer {
 public:
  RowPlacer(TargetSession& session, HeldRows& held, HeldTable& table);

  // Call this before `apply`, and then take the outbox if it returns true.
  bool lock_rows_of(std::span<const Change> changes);
  // These work like those of StoredRows, but the changes of held rows go aside. So does a row that collides with a held
  // one, as in a unique index, until that has made room.
  Drift apply(std::span<const Change> changes);
  void repair(std::span<const Change> changes);
  void lock_aside_rows(const std::set<std::string>& keys);
  // Puts the source's version of the due rows in place, as far as pending rows leave room for that. Lock them first.
  void place_due_rows();
  // Gives these values to rows that are pending, aside and locked. Returns the keys of those that the target refuses.
  std::set<std::string> update_pending_rows(RowVersions wanted);

  // For these, the whole table must be locked, and the outbox taken.
  // Keeps the source's version of every pending row aside, ahead of a change of the table's columns.
  void pin_rows();
  // Gives every held row the source's version.
  void show_source_rows();
  // The table has the source's rows. This puts the pending ones over them again, where they fit.
  void show_local_rows();

 private:
  struct Keys {
    std::string before;
    std::string after;
  };

  Keys keys_of(const Change& change);
  bool is_held(const Keys& keys) const { return table_.holds(keys.before) || table_.holds(keys.after); }
  void truncate();
  void route(std::span<const Change> changes);
  void write(std::span<const Change> changes);
  void write_refused(const Change& change);
  void put_aside(const Change& change, const Keys& keys);
  std::string source_row(const std::string& key, Row key_row);

  RowVersions read(const std::vector<Row>& keys);
  std::vector<Change> changes_toward(const RowVersions& wanted, const RowVersions& present);
  // Returns the changes that the target refuses.
  std::vector<Change> write_what_fits(std::vector<Change> changes);
  void write_halves(std::span<const Change> changes, std::vector<Change>& refused);

  void note_written(std::span<const Change> changes);
  void take_outbox();
  void check_written_keys();

  LocalWrites& local_;
  StoredRows& rows_;
  HeldRows& held_;
  HeldTable& table_;
  const TableView& view_;
  const bool has_rivals_;
  Drift drift_;
  // The keys for which the sink has relied on the outbox having all changes.
  std::unordered_set<std::string> written_;
};

}  // namespace fanlog
