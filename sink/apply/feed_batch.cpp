#include "sink/apply/feed_batch.h"

#include <algorithm>

#include "sink/target/feed.h"

namespace fanlog {
namespace {

// A feed gains nothing from a larger batch, once its commit is a small part of the time.
constexpr size_t kFullFeedBatchBytes = size_t{8} << 20U;

}  // namespace

void visit_in_source_order(const std::vector<RowSection>& sections,
                           const std::function<void(size_t section, const Commit&, const Change&)>& take) {
  struct Cursor {
    uint32_t order;
    size_t section;
    size_t transaction;
    size_t change;
  };
  const auto later = [](const Cursor& one, const Cursor& other) { return one.order > other.order; };
  std::vector<Cursor> heap;
  const auto enter = [&](size_t index, size_t transaction, size_t change) {
    const RowSection& section = sections[index];
    for (; transaction < section.transactions.size(); ++transaction) {
      const RowSection::Transaction& run = section.transactions[transaction];
      change = std::max(change, run.first);
      if (change == run.first + run.count) continue;
      heap.push_back({section.order[change], index, transaction, change});
      return std::push_heap(heap.begin(), heap.end(), later);
    }
  };
  for (size_t index = 0; index < sections.size(); ++index) enter(index, 0, 0);
  while (!heap.empty()) {
    std::pop_heap(heap.begin(), heap.end(), later);
    const Cursor next = heap.back();
    heap.pop_back();
    const RowSection& section = sections[next.section];
    take(next.section, section.transactions[next.transaction].commit, section.changes[next.change]);
    enter(next.section, next.transaction, next.change + 1);
  }
}

void FeedBatch::add(const Position& start, std::vector<RowSection> sections) {
  for (const RowSection& section : sections) {
    bytes_ += section.bytes->size() + section.changes.size() * sizeof(Change) +
              section.transactions.size() * sizeof(RowSection::Transaction);
  }
  if (!sections.empty()) pieces_.push_back({start, std::move(sections)});
}

void FeedBatch::add_unseen(const Position& start, std::vector<RowSection> sections, const TargetState& target_state) {
  for (RowSection& section : sections) {
    const Snapshot& known = target_state.loads().at(section.table).first_snapshot;
    std::erase_if(section.transactions, [&](const auto& run) { return known.saw(run.commit.transaction); });
  }
  add(start, std::move(sections));
}

bool FeedBatch::is_full() const { return bytes_ >= kFullFeedBatchBytes; }

void FeedBatch::publish(TargetState& target_state) {
  if (pieces_.empty()) return;
  Feed& feed = *target_state.target().feed();
  std::vector<const TableView*> views;
  for (const Piece& piece : pieces_) {
    views.clear();
    for (const RowSection& section : piece.sections) views.push_back(target_state.view(section.table));
    visit_in_source_order(piece.sections, [&](size_t section, const Commit& commit, const Change& change) {
      feed.publish(*views[section], {piece.start.epoch, piece.start.frame, commit.index}, commit, change);
    });
  }
  feed.await_delivery();
  *this = {};
}

}  // namespace fanlog
