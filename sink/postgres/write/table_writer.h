#pragma once

#include <optional>
#include <span>

#include "sink/postgres/write/keyed_writer.h"
#include "sink/postgres/write/layout.h"
#include "sink/postgres/write/ordered_writer.h"
#include "sink/postgres/write/strict_writer.h"
#include "sink/sql/write/batch.h"
#include "sink/target/net_changes.h"

namespace fanlog::pg {

// Applies changes to one table, choosing between net changes in arrays and one change after another.
//
// Arrays are much faster, but reorder the changes, and a second unique index can refuse a state that the source's order
// never passed through. Such a table tries arrays under a savepoint, and falls back on the order if they fail.
class TableWriter final : private sql::BatchTable {
 public:
  // `session` and `reducer` must outlive this object, which must not be used after `Session::forget_prepared`.
  TableWriter(Session& session, Reducer& reducer, Destination destination);
  TableWriter(const TableWriter&) = delete;
  TableWriter& operator=(const TableWriter&) = delete;

  // Brings the table to where `changes`, applied one by one, would.
  Drift apply(std::span<const Change> changes);
  void repair(std::span<const Change> changes);
  // Makes the writer usable again after `apply` has thrown and its work was rolled back.
  void forget_changes();
  // Adds statements that do what `apply` would, and fail at any conflict. Returns false if these changes have none.
  bool add_strictly(std::span<const Change> changes, std::vector<Statement>& statements);
  // Has the next `apply` look whether the table has changed, as such statements have failed.
  void doubt_layout() { doubts_layout_ = true; }
  // Whether the target may hold two rows of keys that it finds equal and that differ in text, such as 1.0 and 1.00.
  bool may_confuse_keys() const { return !layout_.key_is_bytewise && !layout_.key_is_enforced; }
  // The rows that `apply` and `repair` have destroyed.
  sql::LostRows& lost() { return lost_; }

 private:
  void prepare(std::span<const Change> changes) override;
  bool has_added_columns() const override { return !layout_.extras.empty(); }
  bool try_net(std::span<const Change> run) override;
  void apply_in_order(std::span<const Change> changes) override { ordered_->add(changes); }
  Drift finish() override;
  void truncate() override;

  void read_table();
  void make_writers();
  bool depends_on_layout(std::span<const Change> changes) const;
  bool suits_one_by_one(std::span<const Change> changes) const;
  bool try_arrays(std::span<const Change> changes);

  Session& session_;
  Reducer& reducer_;
  Destination destination_;
  sql::LostRows lost_;
  Layout layout_;
  std::optional<OrderedWriter> ordered_;
  std::optional<KeyedWriter> keyed_;
  std::optional<StrictWriter> strict_;
  bool doubts_layout_ = false;
  Drift drift_;
  // Once arrays have broken a constraint, some batches go in order. Their number doubles with each further failure.
  unsigned batches_in_order_ = 0;
  unsigned next_pause_ = 1;
};

// The application name of the connections on which audits read.
constexpr const char* kScanApplication = "fanlog audit";

// Removes every row of the quoted `table`, but not of its children.
void empty_table(Session& session, const std::string& table);

}  // namespace fanlog::pg
