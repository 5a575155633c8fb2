#include "origin/follow/followed_reads.h"

#include <algorithm>

#include "origin/follow/selector.h"
#include "support/error.h"

namespace fanlog {
namespace {

std::optional<IndexSpec> index_read_for(const TableView& view) {
  return view.follow ? std::optional(IndexSpec::of_children(view)) : std::nullopt;
}

// The views as of the snapshot. They choose the same rows as `asked`, but may know of more partitions.
Selections views_at(const FollowState& state, const Routing::Views& asked) {
  const TableView& first = *asked.front().second;
  std::map<SinkId, TableViewPtr> present;
  for (const auto& [sink, view] : state.served()) {
    if (view->id() == first.id()) present.emplace(sink, view);
  }
  Selections views;
  for (const auto& [sink, view] : asked) {
    const auto found = present.find(sink);
    if (found == present.end() || found->second->filter_identity != view->filter_identity ||
        found->second->definition != view->definition) {
      throw Unavailable("its definition or its rules have just changed");
    }
    views.emplace(selection_of(*view), found->second);
  }
  return views;
}

class FollowedReader final : public TableReader {
 public:
  FollowedReader(FollowSnapshot snapshot, const Selections& views)
      : snapshot_(std::move(snapshot)),
        rows_(snapshot_.state->indexes.at(IndexSpec::of_children(*views.begin()->second))),
        selectors_(snapshot_.state->indexes),
        selector_(selectors_.of(views)),
        rest_(rows_.index().rows()) {}

  TableRange begin_range() override { return {.anchor = snapshot_.anchor}; }

  const std::vector<Cell>* next_row() override {
    while (copies_ == 0) {
      if (next_ == entries_.size()) {
        entries_ = snapshot_.store->take(rest_);
        next_ = 0;
        is_done_ = entries_.empty();
        if (is_done_) return nullptr;
      }
      take(entries_[next_++]);
    }
    --copies_;
    return &cells_;
  }

  const std::vector<Cell>& generated_values() const override { return no_values_; }
  const Bookmark& bookmark() const override { return no_bookmark_; }
  bool done() const override { return is_done_; }

 private:
  void take(const StoreEntry& entry) {
    const uint64_t copies = rows_.unpack(entry.value, cells_);
    if (copies == 0) return;
    selector_.select(cells_, *snapshot_.store, 0, kept_);
    if (kept_.empty()) return;
    cells_.push_back(TableRouter::pack_selections(kept_, kept_bytes_));
    copies_ = copies;
  }

  const FollowSnapshot snapshot_;
  const IndexRows rows_;
  Selectors selectors_;
  Selector& selector_;
  KeyRange rest_;
  std::vector<StoreEntry> entries_;
  size_t next_ = 0;
  bool is_done_ = false;

  // The row at hand, and how often it has yet to be given.
  std::vector<Cell> cells_;
  std::vector<SelectionId> kept_;
  std::string kept_bytes_;
  uint64_t copies_ = 0;

  const std::vector<Cell> no_values_;
  const Bookmark no_bookmark_;
};

}  // namespace

void keep_views_of_one_read(Routing::Views& views) {
  if (views.empty()) return;
  const std::optional<IndexSpec> index = index_read_for(*views.front().second);
  std::erase_if(views, [&](const auto& view) { return index_read_for(*view.second) != index; });
}

void withhold_waiting_loads(const FollowState& state, std::vector<NodeReport>& reports) {
  for (NodeReport& report : reports) {
    if (report.role.load_requests.empty()) continue;
    const SinkId sink = sink_id(report.name);
    std::erase_if(report.role.load_requests,
                  [&](const LoadRequest& request) { return state.waits(request.table, sink); });
  }
}

std::unique_ptr<TableReader> read_followed_rows(FollowSnapshot snapshot, const Routing::Views& views) {
  const Selections present = views_at(*snapshot.state, views);
  return std::make_unique<FollowedReader>(std::move(snapshot), present);
}

}  // namespace fanlog
