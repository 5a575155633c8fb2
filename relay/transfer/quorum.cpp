#include "relay/transfer/quorum.h"

#include <algorithm>
#include <limits>

namespace fanlog::link {
namespace {

constexpr FrameNumber kEveryFrame = std::numeric_limits<FrameNumber>::max();

}  // namespace

CopyCounter::CopyCounter(std::string node, DiskQueue& queue, const Family& family, const Cursors& cursors,
                         std::function<void(const Copies&)> tell_parents, Send send_down)
    : node_(std::move(node)),
      queue_(queue),
      family_(family),
      cursors_(cursors),
      tell_parents_(std::move(tell_parents)),
      send_down_(std::move(send_down)) {}

void CopyCounter::on_family_changed() {
  std::erase_if(beneath_, [this](const auto& copy) { return !family_.keepers.contains(copy.first); });
  queue_.set_syncs_at_once(family_.role == Role::Origin || family_.is_keeper);
  if (family_.role == Role::Origin) recount();
}

void CopyCounter::on_parent_message(const std::string& parent, const Body& body) {
  // An offer may be the first word of a new session.
  if (std::holds_alternative<Offer>(body)) told_.clear();
  const auto* keep = std::get_if<Keep>(&body);
  if (keep != nullptr && std::count(family_.parents.begin(), family_.parents.end(), Family::Parent{parent}) > 0) {
    kept_from_ = keep->from;
  }
}

void CopyCounter::on_child_message(const std::string& child, const Body& body) {
  if (!family_.keepers.contains(child)) return;
  if (std::holds_alternative<Ping>(body)) send_down_(child, Keep{lacked_from()});
  const auto* copies = std::get_if<Copies>(&body);
  if (copies == nullptr) return;
  for (const Copy& copy : copies->furthest) {
    if (family_.keepers.contains(copy.node) && family_.children.at(child).nodes.contains(copy.node)) {
      beneath_[copy.node] = copy;
    }
  }
  if (family_.role == Role::Origin) recount();
}

std::vector<Copy> CopyCounter::rank() const {
  const std::optional<LaneSummary> live = queue_.summary(kLiveLane);
  if (!live) return {};
  std::vector<Copy> copies;
  if (family_.is_keeper && live->synced > live->first) copies.push_back({node_, live->epoch, live->synced});
  for (const auto& [name, copy] : beneath_) {
    if (copy.epoch == live->epoch && copy.synced <= live->next) copies.push_back(copy);
  }
  std::stable_sort(copies.begin(), copies.end(), [](const Copy& a, const Copy& b) { return a.synced > b.synced; });
  return copies;
}

void CopyCounter::advance() {
  if (!family_.is_keeper) return;
  std::vector<Copy> furthest = rank();
  furthest.resize(std::min<size_t>(furthest.size(), family_.copies - 1));
  if (furthest == told_) return;
  told_ = furthest;
  tell_parents_({std::move(furthest)});
}

void CopyCounter::recount() {
  const std::vector<Copy> copies = rank();
  CopyCount now{.wanted = family_.copies, .copied = kEveryFrame};
  if (now.wanted > 1) now.copied = copies.size() + 1 < now.wanted ? 0 : copies[now.wanted - 2].synced;
  for (const std::string& keeper : family_.keepers) {
    const auto is_ahead = [&](const Copy& copy) { return copy.node == keeper && copy.synced > now.copied; };
    if (std::none_of(copies.begin(), copies.end(), is_ahead)) now.behind.push_back(keeper);
  }
  std::unique_lock lock(mutex_);
  const bool moved = now.copied != count_.copied;
  count_ = std::move(now);
  lock.unlock();
  if (moved) queue_.wake();
}

CopyCount CopyCounter::count() const {
  const std::lock_guard lock(mutex_);
  return count_;
}

FrameNumber CopyCounter::needed_from() const {
  if (family_.role == Role::Origin) return count().copied;
  return family_.is_keeper ? kept_from_ : kEveryFrame;
}

FrameNumber CopyCounter::lacked_from() const {
  FrameNumber lacked = needed_from();
  for (const auto& [name, cursor] : cursors_.all()) {
    if (cursor.holds()) lacked = std::min(lacked, cursor.live);
  }
  return lacked;
}

}  // namespace fanlog::link
