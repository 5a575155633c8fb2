#include "origin/mysql/capture/xa_history.h"

#include <algorithm>
#include <map>

namespace fanlog::mysql_source {
namespace {

constexpr size_t kMostXaEntries = 16384;

}  // namespace

void XaHistory::note(Step step, std::string xid, BinlogPlace place) {
  const std::lock_guard lock(mutex_);
  if (entries_.size() == kMostXaEntries) entries_.pop_front();
  entries_.push_back({step, std::move(xid), place});
}

std::optional<BinlogPlace> XaHistory::first_doubtful_commit(const XaWindow& window, BinlogPlace seen) const {
  const std::lock_guard lock(mutex_);
  // Capture has run so far ahead that the commits which were under way may be forgotten.
  if (entries_.size() == kMostXaEntries && entries_[kMostXaEntries / 2].place >= window.from) return BinlogPlace();
  std::map<std::string_view, BinlogPlace> doubtful;
  for (const Entry& entry : entries_) {
    if (entry.place >= seen) continue;
    const bool is_early = entry.place < window.from;
    if (entry.step == Step::Commit && (!is_early || window.prepared.contains(entry.xid))) {
      doubtful.try_emplace(entry.xid, entry.place);
    }
    // A name can be used again only once its commit is complete.
    if (entry.step == Step::Prepare && is_early) doubtful.erase(entry.xid);
  }
  std::optional<BinlogPlace> first;
  for (const auto& [xid, place] : doubtful) first = std::min(first.value_or(place), place);
  return first;
}

}  // namespace fanlog::mysql_source
