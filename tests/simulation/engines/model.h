#pragma once

#include <set>

#include "scheme/rules/rules.h"
#include "tests/simulation/engines/source_database.h"
#include "tests/simulation/engines/target_database.h"

// What a target should hold, worked out from the source's history alone. It reads two of the sink's records, for the
// position and the rules, but shares no code with routing, filters or apply.
namespace fanlog::test {

// Picks among the rules whose meaning the model knows.
Rules choose_rules(Dice& dice);

class TargetModel {
 public:
  TargetModel(std::string sink, const SourceDatabase& source, const TargetDatabase& target, const Clock& clock,
              Trace& trace)
      : sink_(std::move(sink)), source_(source), target_(target), clock_(clock), trace_(trace) {}

  // Checks that the target has the source's tables as of its position, and the source's rows in all that are neither
  // loading nor allowed to differ.
  void check_commit();
  // Call it when the target has changed by another way than a commit of the sink's.
  void note_change_from_outside();
  // An origin that has lost its queue may learn late that a table was created or dropped. A dropped one must then not
  // pass for current, and the target counts as behind.
  void allow_stale_catalog() { allows_stale_catalog_ = true; }

  Rows expected_rows(TableId table) const;
  // The tables that are not loading, and do not have the rows that they should.
  std::set<TableId> differing_tables() const;
  // Whether the table has differed, for one and the same reason, ever since `time`.
  bool has_differed_since(TableId table, Instant time) const;
  bool could_ever_differ(TableId table) const { return could_differ_.contains(table); }
  // Empty if the target has applied the source's last write, and no table is loading.
  std::string lag() const;

 private:
  struct Verdict {
    // What was compared. A commit that leaves both as they are needs no comparison.
    std::shared_ptr<const SourceTable> source;
    std::shared_ptr<const TargetTable> target;
    std::string difference;
  };

  // False if the sink has not joined.
  bool read_records();
  bool keeps(TableId table) const;
  Rows project(const SourceTable& table) const;
  // Returns what is wrong if the source had these tables at the target's position.
  std::string compare_with(const SourceTables& tables);
  const std::string& difference_of(const std::shared_ptr<const SourceTable>& source, TableId id);

  const std::string sink_;
  const SourceDatabase& source_;
  const TargetDatabase& target_;
  const Clock& clock_;
  Trace& trace_;

  std::string document_;
  Rules rules_;
  LogIndex position_ = 0;
  // The target is somewhere among the commits of the frame after its position.
  bool is_within_frame_ = false;
  bool has_writes_under_way_ = false;
  bool allows_stale_catalog_ = false;
  bool has_stale_catalog_ = false;
  std::map<TableId, Verdict> verdicts_;
  std::map<TableId, Instant> differs_since_;
  std::set<TableId> could_differ_;
};

}  // namespace fanlog::test
