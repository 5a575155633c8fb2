#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "origin/writes/overwritten.h"
#include "origin/writes/row_scope.h"
#include "origin/writes/write_plan.h"

namespace fanlog {

// How boldly changes are put together. Each is slower than the one before, and closer to what the copy did.
enum class WriteManner : uint8_t {
  // As WritePlan describes. A new row's key is taken to be free, and the source refuses the statement if it is not.
  Hopeful,
  // The same, but new keys are looked up first.
  Merged,
  InOrder,
  OneByOne,
};

// What is known of one proposal while it is being written, which may take several runs.
struct ProposalProgress {
  // Some of its changes have reached the source, so only a rollback can refuse it.
  bool is_partly_written = false;
  // One of those may have run a trigger or a cascade.
  bool has_had_effects = false;
  // The rows that it has deleted or given another key, and that others follow.
  RowNames removed;
  // The rows of which only the source can tell whether they are the sink's, as when their parent has yet to come.
  std::map<std::pair<TableId, std::string>, const BoundLayout*> unproven;
  // What the run at hand overwrites.
  OverwrittenValues overwritten;
};

// A run of changes that are judged against the same reading of the source, and then written together. The source's
// triggers and cascades change rows unseen, so a run has either only changes without such effects, or one statement's
// worth of changes with them.
class ChangeRun {
 public:
  struct Entry {
    const BoundLayout* layout = nullptr;
    const TableEffects* effects = nullptr;
    const ProposedChange* change = nullptr;
    // The place of its proposal in the group.
    size_t proposal = 0;
    CachedRow* row = nullptr;
  };

  ChangeRun(WriteSession& session, WriteRights& rights, WriteManner manner);

  // Returns false if the change must wait for the next run. The first is always taken. What it points to must outlive
  // the run.
  bool add(Entry entry);
  const std::vector<Entry>& entries() const { return entries_; }
  bool has_effects() const { return has_effects_; }

  // Locks and reads the rows. Call it once, after the last `add`.
  void fetch();
  // Judges one proposal's changes. It throws an Objection if they are refused, and is then as it was before.
  void judge(std::span<const Entry> changes, ProposalProgress& progress);
  void write() const { plan_.run(session_, has_effects_); }

 private:
  void unpack_rows(const Entry& entry);
  bool changes_cell(size_t part) const { return before_.empty() || after_.empty() || before_[part] != after_[part]; }
  bool is_alone() const { return entries_.size() == 1; }

  void judge_insert(const Entry& entry, ProposalProgress& progress);
  void judge_update(const Entry& entry, ProposalProgress& progress);
  void judge_delete(const Entry& entry, ProposalProgress& progress);
  void lock(CachedRow& row);
  std::vector<Cell> proposed_cells(const Entry& entry) const;
  bool is_same(const CellMap& table, const BoundLayout::Part& part, Cell present, Cell expected);
  std::vector<size_t> settle_contest(const Entry& entry, const std::vector<size_t>& contested,
                                     const std::vector<Cell>& cells);
  void note_overwrite(const Entry& entry, const std::vector<size_t>& contested, const std::vector<Cell>& cells,
                      ProposalProgress& progress);
  void require_kept_before(const Entry& entry, const ProposalProgress& progress);
  void plan_write(const Entry& entry, WritePlan::Write write, ProposalProgress& progress);

  WriteSession& session_;
  const WriteManner manner_;
  RowCache rows_;
  RowScope scope_;
  WritePlan plan_;
  std::vector<Entry> entries_;
  bool has_effects_ = false;
  bool is_closed_ = false;

  // The cells of the change at hand, in the order of its layout.
  std::vector<Cell> before_;
  std::vector<Cell> after_;
  // The rows as they were before the proposal at hand.
  std::vector<std::pair<CachedRow*, CachedRow>> former_rows_;
};

}  // namespace fanlog
