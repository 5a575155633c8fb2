#include "relay/transfer/quorum.h"

#include <algorithm>
#include <limits>

namespace fanlog::link {
namespace {

constexpr FrameNumber kEveryFrame{std::numeric_limits<uint64_t>::max()};

}  // namespace

Quorum::Quorum(std::string node, DiskQueue& queue, const Peers& peers, const Cursors& cursors,
               std::function<void(const Copies&)> tell_parents, Send send_down)
    : node_(std::move(node)),
      queue_(queue),
      peers_(peers),
      cursors_(cursors),
      tell_parents_(std::move(tell_parents)),
      send_down_(std::move(send_down)) {}

void Quorum::on_peers_changed() {
  std::erase_if(beneath_, [this](const auto& copy) { return !peers_.keepers.contains(copy.first); });
  queue_.set_syncs_at_once(peers_.role == Role::Origin || peers_.is_keeper);
  if (peers_.role == Role::Origin) recount();
}

void Quorum::on_parent_message(const std::string& parent, const Body& body) {
  // An offer may begin a new session, in which the parent knows nothing of our copies, so they are reported again.
  if (std::holds_alternative<Offer>(body)) told_.clear();
  const auto* keep = std::get_if<Keep>(&body);
  if (keep != nullptr && std::count(peers_.parents.begin(), peers_.parents.end(), Peers::Parent{parent}) > 0) {
    kept_from_ = keep->from;
  }
}

void Quorum::on_child_message(const std::string& child, const Body& body) {
  if (!peers_.keepers.contains(child)) return;
  if (std::holds_alternative<Ping>(body)) send_down_(child, Keep{lacked_from()});
  const auto* copies = std::get_if<Copies>(&body);
  if (copies == nullptr) return;
  for (const Copy& copy : copies->furthest) {
    if (peers_.keepers.contains(copy.node) && peers_.children.at(child).nodes.contains(copy.node)) {
      beneath_[copy.node] = copy;
    }
  }
  if (peers_.role == Role::Origin) recount();
}

std::vector<Copy> Quorum::rank() const {
  const std::optional<LaneSummary> live = queue_.lanes().summary(kLiveLane);
  if (!live) return {};
  std::vector<Copy> copies;
  if (peers_.is_keeper && live->synced > live->first) copies.push_back({node_, live->epoch, live->synced});
  for (const auto& [name, copy] : beneath_) {
    if (copy.epoch == live->epoch && copy.synced <= live->next) copies.push_back(copy);
  }
  std::stable_sort(copies.begin(), copies.end(), [](const Copy& a, const Copy& b) { return a.synced > b.synced; });
  return copies;
}

void Quorum::advance() {
  if (!peers_.is_keeper) return;
  std::vector<Copy> furthest = rank();
  furthest.resize(std::min<size_t>(furthest.size(), peers_.copies - 1));
  if (furthest == told_) return;
  told_ = furthest;
  tell_parents_({std::move(furthest)});
}

void Quorum::recount() {
  const std::vector<Copy> copies = rank();
  CopyCount now{.wanted = peers_.copies, .copied = kEveryFrame};
  if (now.wanted > 1) now.copied = copies.size() + 1 < now.wanted ? FrameNumber() : copies[now.wanted - 2].synced;
  for (const std::string& keeper : peers_.keepers) {
    const auto is_ahead = [&](const Copy& copy) { return copy.node == keeper && copy.synced > now.copied; };
    if (std::none_of(copies.begin(), copies.end(), is_ahead)) now.behind.push_back(keeper);
  }
  std::unique_lock lock(mutex_);
  const bool moved = now.copied != count_.copied;
  count_ = std::move(now);
  lock.unlock();
  if (moved) queue_.signals().wake();
}

CopyCount Quorum::count() const {
  const std::lock_guard lock(mutex_);
  return count_;
}

FrameNumber Quorum::needed_from() const {
  if (peers_.role == Role::Origin) return count().copied;
  return peers_.is_keeper ? kept_from_ : kEveryFrame;
}

FrameNumber Quorum::lacked_from() const {
  FrameNumber lacked = needed_from();
  // A copy counts only once it has reached the origin's epoch. If the frames before that were kept meanwhile, a keeper
  // whose queue is full of them would never get there. Those that a child lacks are still kept.
  if (const auto live = queue_.lanes().summary(kLiveLane); live && peers_.role == Role::Origin) {
    lacked = std::max(lacked, live->epoch_first);
  }
  for (const auto& [name, cursor] : cursors_.all()) {
    if (cursor.holds()) lacked = std::min(lacked, cursor.live);
  }
  return lacked;
}

}  // namespace fanlog::link
