// What two connections write cannot become visible at one instant, not even through prepared transactions: a reader may
// take its snapshot between their commits. So a batch is not divided by table or by key, but by time. Each slice is a
// run of whole transactions of the source, and is one transaction of the target, which also moves the position. Slices
// are written side by side, but commit strictly in their order. A reader, and a crash, therefore only ever find a
// prefix of them, which is a state that the source had.
//
// A change whose key an earlier open slice has too is left until that one has committed (sink/target/slice_plan.h). All
// others find their rows as they would in order. Rows of different keys can still get in each other's way, as in a
// second unique index. That ends in an error or a short wait for a lock, never in another result. At any such failure,
// and at any conflict, the open slices are rolled back, and the rest of the batch is left to the main connection.
#include "sink/apply/parallel_applier.h"

#include <algorithm>
#include <deque>

#include "scheme/huge_rows.h"
#include "sink/target/observer.h"
#include "sink/target/slice_plan.h"
#include "support/log.h"

namespace fanlog {
namespace {

constexpr std::chrono::seconds kKeepUnusedFor{10};
// Larger slices cost the target less for each row. So with few connections they are joined, until those that are open
// together hold about this many of the smallest.
constexpr size_t kSlicesInWindow = 8;
// The round trips for one table in one transaction take about as long as writing this many keys.
constexpr size_t kKeysForTable = 40;
// A key that waits holds up every later slice, so it counts as this many.
constexpr size_t kWeightOfWaiting = 3;

// A truncate would lock the other slices out. Without a key, each slice would scan the table for its rows.
bool can_be_sliced(const TableChanges& table) {
  return std::none_of(table.changes.begin(), table.changes.end(), [&](const Change& change) {
    return change.operation == Operation::Truncate || is_huge(change) ||
           (table.view->key.empty() && change.operation != Operation::Insert);
  });
}

}  // namespace

ParallelApplier::ParallelApplier(const SinkContext& context, Cooldown& cooldown)
    : state_(context.state),
      limits_(context.limits),
      observer_(context.observer),
      cooldown_(cooldown),
      connections_(limits_.apply_connections) {}

void ParallelApplier::set_connections(size_t count) {
  connections_ = count == 0 ? limits_.apply_connections : count;
  if (idle_.size() > connections_) disconnect();
}

bool ParallelApplier::is_on() const {
  return connections_ > 1 && state_.loads.empty() && state_.session.target().side_writer() != nullptr &&
         !cooldown_.is_active();
}

void ParallelApplier::disconnect_if_unused() {
  if (!idle_.empty() && (!state_.loads.empty() || steady_now() - used_at_ > kKeepUnusedFor)) disconnect();
}

void ParallelApplier::note_commit(const ChangesByTable& batch, size_t bytes) {
  if (bytes - (cuts_.empty() ? 0 : cuts_.back().bytes) >= limits_.slice_bytes && is_on()) cut(batch, bytes);
}

void ParallelApplier::cut(const ChangesByTable& batch, size_t bytes) {
  Cut& added = cuts_.emplace_back(Cut{.progress = *state_.session.progress(), .bytes = bytes});
  for (const auto& [table, changes] : batch) added.changes.emplace(table, changes.size());
}

void ParallelApplier::commit(ChangesByTable& batch, size_t bytes) {
  if (cuts_.empty() || !is_on()) return;
  // A small rest joins the last slice.
  if (2 * (bytes - cuts_.back().bytes) < limits_.slice_bytes) cuts_.pop_back();
  if (cuts_.empty()) return;
  cut(batch, bytes);
  std::vector<TableChanges> whole;
  for (const auto& [table, changes] : batch) {
    if (!changes.empty()) whole.push_back({state_.scheme.view(table), changes});
  }
  if (!std::all_of(whole.begin(), whole.end(), can_be_sliced)) return;
  size_t width = std::min(connections_, cuts_.size());
  join_slices(std::min(kSlicesInWindow, cuts_.size()) / width);
  // Fewer open slices have fewer keys in common.
  std::vector<Table> tables = plan(whole, width);
  while (tables.empty() && width >= 4) tables = plan(whole, width /= 2);
  if (tables.empty() || !state_.session.target().side_writer()->allows_slices(whole)) return;
  width = connect(width);
  if (width < 2) return;
  const size_t committed = run(tables, width);
  log::debug("applied {} of {} slices over {} connections", committed, cuts_.size(), width);
  for (const Table& table : tables) {
    std::vector<Change>& changes = batch.at(table.view->id());
    changes.erase(changes.begin(), changes.begin() + static_cast<ptrdiff_t>(table.begin_of(committed)));
  }
  if (committed < cuts_.size()) cooldown_.note_failure();
  used_at_ = steady_now();
}

// Makes one slice of every `count`. The last takes the rest too.
void ParallelApplier::join_slices(size_t count) {
  if (count < 2) return;
  std::vector<Cut> kept;
  for (size_t end = count; end + count <= cuts_.size(); end += count) kept.push_back(std::move(cuts_[end - 1]));
  kept.push_back(std::move(cuts_.back()));
  cuts_ = std::move(kept);
}

// Returns nothing if the batch is better applied whole, as when it changes the same rows again and again.
std::vector<ParallelApplier::Table> ParallelApplier::plan(std::span<const TableChanges> whole, size_t width) const {
  std::vector<Table> tables;
  SlicingCost cost;
  for (const auto& [view, changes] : whole) {
    Table& table = tables.emplace_back(Table{.view = view, .changes = changes});
    cost.whole += kKeysForTable;
    for (const Cut& slice : cuts_) {
      const auto found = slice.changes.find(view->id());
      table.ends.push_back(found == slice.changes.end() ? 0 : found->second);
      if (table.ends.back() > table.begin_of(table.ends.size() - 1)) cost.parallel += kKeysForTable;
    }
    table.waiting = find_waiting_changes(changes, view->key, table.ends, width, cost);
  }
  log::debug("a batch of {} keys has slices with {} that go at once and {} that wait", cost.whole, cost.parallel,
             cost.serial);
  const bool pays = static_cast<double>(cost.parallel + kWeightOfWaiting * cost.serial) <=
                    limits_.most_slicing_cost * static_cast<double>(cost.whole);
  if (!pays) return {};
  return tables;
}

// Returns how many connections there are to use.
size_t ParallelApplier::connect(size_t wanted) {
  try {
    while (idle_.size() < wanted) {
      std::unique_ptr<SideTransaction> side = state_.session.target().side_writer()->open_slice_connection();
      if (!side) break;
      idle_.push_back(std::move(side));
    }
  } catch (const Error& trouble) {
    log::info("a backlog is applied over fewer connections than {}: {}", wanted, trouble.what());
    // The server's last free connections are left to its applications.
    idle_.resize(idle_.size() / 2);
    cooldown_.note_failure();
  }
  return std::min(wanted, idle_.size());
}

// Returns how many slices have committed.
size_t ParallelApplier::run(const std::vector<Table>& tables, size_t width) {
  std::deque<OpenSlice> open;
  for (size_t committed = 0; committed < cuts_.size(); ++committed) {
    while (open.size() < width && committed + open.size() < cuts_.size()) {
      const size_t slice = committed + open.size();
      SideTransaction& side = *open.emplace_back(OpenSlice{.side = std::move(idle_.back())}).side;
      idle_.pop_back();
      open.back().written = Task<bool>([&tables, slice, &side] { return write(tables, slice, false, side); });
    }
    if (!finish(tables, committed, open.front())) {
      // A later slice may be waiting for this one's locks.
      open.front().side.reset();
      return committed;
    }
    idle_.push_back(std::move(open.front().side));
    open.pop_front();
  }
  return cuts_.size();
}

// Every earlier slice has committed. Returns false if this one cannot.
bool ParallelApplier::finish(const std::vector<Table>& tables, size_t slice, OpenSlice& open) {
  const TargetStep step(observer_, "applying changes");
  if (!open.written.get() || !write(tables, slice, true, *open.side)) return false;
  try {
    state_.session.commit_front_with(*open.side, cuts_[slice].progress);
  } catch (const Error&) {
    // The commit may have succeeded despite the error, so the sink must open the target again and read its position.
    cooldown_.note_failure();
    throw;
  }
  for (const Table& table : tables) {
    if (const size_t count = table.ends[slice] - table.begin_of(slice); count > 0) step.count(*table.view, count);
  }
  return true;
}

// Writes those of the slice's changes that wait, or the others. Returns false at an error or a conflict.
bool ParallelApplier::write(const std::vector<Table>& tables, size_t slice, bool waiting, SideTransaction& side) try {
  std::vector<Change> chosen;
  for (const Table& table : tables) {
    chosen.clear();
    for (size_t i = table.begin_of(slice); i < table.ends[slice]; ++i) {
      if (table.waiting[i] == waiting) chosen.push_back(table.changes[i]);
    }
    if (!chosen.empty() && side.apply(*table.view, chosen).total() != 0) {
      throw Error("it met a conflict in {}", table.view->table().name.text());
    }
  }
  return true;
} catch (const Error& trouble) {
  log::debug("a slice is left to the main connection: {}", trouble.what());
  return false;
}

}  // namespace fanlog
