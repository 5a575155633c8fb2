#include "relay/transfer/cursors.h"

#include <algorithm>
#include <utility>

#include "scheme/frames/epoch.h"
#include "support/bytes.h"
#include "support/log.h"

namespace fanlog::link {
namespace {

constexpr const char* kNote = "children";
constexpr std::chrono::seconds kStoreInterval{5};
constexpr unsigned kMovedOn = 1;
constexpr unsigned kEvicted = 2;

}  // namespace

bool Cursor::is_done(LaneId lane) const {
  const auto ack = side.find(lane);
  return ack != side.end() && ack->second.done;
}

Cursors::Cursors(DiskQueue& queue, const Peers& peers, const Clock& clock)
    : queue_(queue), peers_(peers), clock_(clock), stored_(queue.notes().load(kNote)) {
  ByteReader reader(stored_);
  if (!reader.done()) epoch_ = Epoch(reader.varint());
  while (!reader.done()) {
    Cursor& cursor = cursors_[std::string(reader.sized())];
    cursor.live = FrameNumber(reader.varint());
    const unsigned flags = reader.byte();
    cursor.moved_on = (flags & kMovedOn) != 0;
    cursor.evicted = (flags & kEvicted) != 0;
  }
}

void Cursors::on_peers_changed() {
  std::erase_if(cursors_, [this](const auto& cursor) { return !peers_.children.contains(cursor.first); });
  for (const auto& [name, child] : peers_.children) {
    Cursor& cursor = cursors_[name];
    cursor.moved_on = cursor.moved_on && child.former;
    if (cursor.live_at == Instant{}) cursor.live_at = cursor.side_at = clock_.now();
  }
  follow_epoch();
  store();
}

void Cursors::follow_epoch() {
  const std::optional<LaneSummary> live = queue_.lanes().summary(kLiveLane);
  if (!live || live->epoch == epoch_) return;
  const Epoch before = std::exchange(epoch_, live->epoch);
  if (before == 0) return;
  const FrameNumber shared = is_same_stream(before, epoch_) ? live->epoch_first : FrameNumber();
  for (auto& [name, cursor] : cursors_) cursor.live = std::min(cursor.live, shared);
}

void Cursors::on_progress(const std::string& child, const Progress& progress) {
  follow_epoch();
  Cursor& cursor = cursors_.at(child);
  if (progress.moved_on && !cursor.moved_on && peers_.children.at(child).former) {
    log::info("{} has caught up with its new parent; no more frames are kept for it here", child);
    cursor.moved_on = true;
    store();
  }
  const std::optional<LaneSummary> live = queue_.lanes().summary(kLiveLane);
  if (live && progress.epoch != 0 && !is_same_stream(progress.epoch, live->epoch)) return;
  if (progress.keep_from != 0) cursor.keep_from = progress.keep_from;
  for (const LaneAck& ack : progress.lanes) {
    if (ack.id == kLiveLane) {
      if (live && Fork{live->epoch, live->epoch_first}.beats(progress.epoch, ack.synced)) continue;
      // A child in a later epoch needs none of what this node has.
      const FrameNumber synced = live && progress.epoch > live->epoch ? std::max(ack.synced, live->next) : ack.synced;
      if (std::exchange(cursor.live, synced) == synced) continue;
      cursor.live_at = clock_.now();
      if (live && ack.synced >= live->first) welcome_back(child, cursor);
    } else if (queue_.lanes().summary(ack.id) && std::exchange(cursor.side[ack.id], ack).synced != ack.synced) {
      cursor.side_at = clock_.now();
    }
  }
}

void Cursors::on_pull(const std::string& child, FrameNumber from) {
  Cursor& cursor = cursors_.at(child);
  if (!cursor.evicted) return;
  cursor.live = std::min(cursor.live, from);
  welcome_back(child, cursor);
}

void Cursors::welcome_back(const std::string& child, Cursor& cursor) {
  if (!std::exchange(cursor.evicted, false)) return;
  log::info("{} is back after its eviction; frames are kept for it again", child);
  cursor.live_at = cursor.side_at = clock_.now();
  store();
}

void Cursors::evict(const std::string& child) {
  cursors_.at(child).evicted = true;
  store();
}

void Cursors::on_part_taken(const std::string& child, LaneId lane) {
  Cursor& cursor = cursors_.at(child);
  (lane == kLiveLane ? cursor.live_at : cursor.side_at) = clock_.now();
}

std::optional<FrameNumber> Cursors::need_in(LaneId lane, const LaneSummary& held, const std::string& child) const {
  const Cursor& cursor = cursors_.at(child);
  if (!cursor.holds() || cursor.is_done(lane)) return std::nullopt;
  if (!intersects(*held.addressees, peers_.children.at(child).sinks)) return std::nullopt;
  const auto ack = cursor.side.find(lane);
  return ack == cursor.side.end() ? FrameNumber() : ack->second.synced;
}

void Cursors::tick() {
  follow_epoch();
  const Instant now = clock_.now();
  const FrameNumber head = queue_.state(kLiveLane).value_or(LaneState{}).next;
  std::map<LaneId, LaneSummary> side;
  for (const LaneId lane : queue_.side_lanes()) {
    if (std::optional<LaneSummary> held = queue_.lanes().summary(lane)) side[lane] = std::move(*held);
  }
  for (auto& entry : cursors_) {
    Cursor& cursor = entry.second;
    std::erase_if(cursor.side, [&](const auto& ack) { return !side.contains(ack.first); });
    const auto lacks_frames = [&](const auto& lane) {
      return need_in(lane.first, lane.second, entry.first).value_or(lane.second.next) < lane.second.next;
    };
    if (cursor.live >= head) cursor.live_at = now;
    if (std::none_of(side.begin(), side.end(), lacks_frames)) cursor.side_at = now;
  }
  if (now < store_at_) return;
  store_at_ = now + kStoreInterval;
  store();
}

void Cursors::store() {
  std::string bytes;
  for (const auto& [name, cursor] : cursors_) {
    if (cursor.live == 0 && cursor.holds()) continue;
    if (bytes.empty()) put_varint(bytes, epoch_);
    put_sized(bytes, name);
    put_varint(bytes, cursor.live);
    bytes.push_back(static_cast<char>((cursor.moved_on ? kMovedOn : 0U) | (cursor.evicted ? kEvicted : 0U)));
  }
  if (bytes == stored_) return;
  stored_ = bytes;
  queue_.notes().store(kNote, std::move(bytes));
}

}  // namespace fanlog::link
