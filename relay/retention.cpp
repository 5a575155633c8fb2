#include "relay/retention.h"

#include <algorithm>
#include <limits>

#include "support/bytes.h"
#include "support/log.h"

namespace fanlog::link {
namespace {

constexpr FrameNumber kNothingNeeded = std::numeric_limits<FrameNumber>::max();
constexpr std::chrono::seconds kStoreInterval{5};

}  // namespace

Retention::Retention(DiskQueue& queue, const Family& family)
    : queue_(queue), family_(family), stored_(queue.load_note("children")) {
  for (ByteReader reader(stored_); !reader.done();) {
    Cursor& cursor = cursors_[std::string(reader.sized())];
    cursor.live = reader.varint();
    cursor.moved_on = reader.byte() != 0;
  }
}

void Retention::on_family_changed() {
  std::erase_if(cursors_, [this](const auto& cursor) { return !family_.children.contains(cursor.first); });
  for (const auto& [name, child] : family_.children) {
    Cursor& cursor = cursors_[name];
    cursor.moved_on = cursor.moved_on && child.former;
  }
  store();
}

void Retention::on_progress(const std::string& child, const Progress& progress) {
  Cursor& cursor = cursors_.at(child);
  if (progress.moved_on && !cursor.moved_on && family_.children.at(child).former) {
    log::info("{} has caught up with its new parent; no more frames are kept for it here", child);
    cursor.moved_on = true;
    store();
  }
  const std::optional<LaneSummary> live = queue_.summary(kLiveLane);
  if (live && progress.epoch != 0 && progress.epoch != live->epoch) return;
  for (const LaneAck& ack : progress.lanes) {
    if (ack.id == kLiveLane) {
      cursor.live = ack.synced;
    } else if (queue_.summary(ack.id)) {
      cursor.side[ack.id] = ack;
    }
  }
}

bool Retention::is_done(const std::string& child, LaneId lane) const {
  const std::map<LaneId, LaneAck>& side = cursors_.at(child).side;
  const auto ack = side.find(lane);
  return ack != side.end() && ack->second.done;
}

void Retention::tick(Instant now) {
  trim_live();
  for (const LaneId lane : queue_.side_lanes()) trim_side(lane);
  for (auto& [name, cursor] : cursors_) {
    std::erase_if(cursor.side, [this](const auto& ack) { return !queue_.summary(ack.first); });
  }
  if (now < store_at_) return;
  store_at_ = now + kStoreInterval;
  store();
}

void Retention::store() {
  std::string bytes;
  for (const auto& [name, cursor] : cursors_) {
    if (cursor.live == 0 && !cursor.moved_on) continue;
    put_sized(bytes, name);
    put_varint(bytes, cursor.live);
    bytes.push_back(cursor.moved_on ? 1 : 0);
  }
  if (bytes == stored_) return;
  stored_ = bytes;
  queue_.store_note("children", std::move(bytes));
}

void Retention::trim_live() {
  FrameNumber needed = family_.role == Role::Relay ? kNothingNeeded : queue_.released(kLiveLane);
  for (const auto& [name, cursor] : cursors_) {
    if (!cursor.moved_on) needed = std::min(needed, cursor.live);
  }
  queue_.trim(kLiveLane, needed);
}

void Retention::trim_side(LaneId lane) {
  const std::optional<LaneSummary> held = queue_.summary(lane);
  if (!held) return;
  FrameNumber needed = intersects(*held->addressees, family_.own) ? queue_.released(lane) : kNothingNeeded;
  bool children_done = true;
  for (const auto& [name, cursor] : cursors_) {
    if (cursor.moved_on || is_done(name, lane)) continue;
    if (!intersects(*held->addressees, family_.children.at(name).sinks)) continue;
    const auto ack = cursor.side.find(lane);
    needed = std::min(needed, ack == cursor.side.end() ? 0 : ack->second.synced);
    children_done = false;
  }
  if ((held->complete || held->abandoned) && children_done && needed >= held->next) {
    queue_.finish(lane);
  } else {
    queue_.trim(lane, needed);
  }
}

}  // namespace fanlog::link
