#include "relay/retention/retention.h"

#include <algorithm>

#include "relay/retention/role_needs.h"
#include "support/log.h"

namespace fanlog::link {
namespace {

using namespace std::chrono_literals;

constexpr auto kStoppageAfter = 2s;
constexpr auto kTidyInterval = 1s;

}  // namespace

Retention::Retention(DiskQueue& queue, const Peers& peers, Cursors& cursors, const Clock& clock)
    : queue_(queue),
      peers_(peers),
      cursors_(cursors),
      clock_(clock),
      eviction_(queue, peers, cursors, clock),
      had_room_at_(clock.now()) {}

void Retention::tick(const QueueSizeLimit::Others& others, bool role_needs_more) {
  const Instant now = clock_.now();
  cursors_.tick();
  size_.measure(now, queue_, peers_.policy.max_bytes, others);
  queue_.lanes().fit_segments_to(size_.limit());
  queue_.room().set_limits({size_.limit(), size_.ceiling(), peers_.role != Role::Relay, role_needs_more});
  if (size_.is_full()) eviction_.note_full(now);

  const bool frees = trim_live();
  for (const LaneId lane : queue_.side_lanes()) trim_side(lane);
  const bool is_short = (size_.is_full() && !frees) || size_.used().side > size_.limit() / 2;
  if (is_short && !peers_.policy.blocks) eviction_.evict_furthest_behind(size_);
  describe();
  if (now < tidy_at_) return;
  tidy_at_ = now + kTidyInterval;
  queue_.trimmer().ask_for_sweep();
}

bool Retention::trim_live() {
  const std::shared_ptr<Lane> live = queue_.lanes().find(kLiveLane);
  if (!live) return false;
  const QueuePolicy& policy = peers_.policy;
  // While the archive works, children do not hold segments back, because they can be served from the archive.
  const bool archiving = is_archiving(peers_.policy, *live);
  FrameNumber needed = first_needed_by_role(queue_, peers_, kLiveLane, {});
  for (const auto& [name, cursor] : cursors_.all()) {
    if (cursor.holds() && !archiving) needed = std::min(needed, cursor.live);
  }
  const uint64_t comfortable = size_.limit() - size_.limit() / 4;
  const bool must_shrink = size_.used().all > comfortable && (archiving || !policy.blocks);
  if (policy.linear) {
    FrameNumber kept = live->first_to_keep(clock_.wall_time(), std::chrono::microseconds(policy.keep).count());
    if (must_shrink) kept = std::max(kept, live->frame_after_bytes(size_.used().all - comfortable));
    needed = std::min(needed, kept);
  }
  // A keeper is a node that counts towards the origin's `copies`. It holds the frames from `copies_from_` on in case
  // the origin is lost, but deletes the oldest of them when its queue is nearly full. An origin never does so, since no
  // other node may have those frames yet.
  const FrameNumber droppable_before =
      must_shrink && peers_.is_keeper ? live->frame_after_bytes(size_.used().all - comfortable) : FrameNumber();
  if (!archiving) needed = std::min(needed, std::max(copies_from_, droppable_before));
  queue_.trimmer().trim(kLiveLane, needed, must_shrink && !archiving);
  return live->bytes_before(needed) != 0;
}

void Retention::trim_side(LaneId lane) {
  const std::optional<LaneSummary> held = queue_.lanes().summary(lane);
  if (!held) return;
  FrameNumber needed = first_needed_by_role(queue_, peers_, lane, *held);
  bool children_done = true;
  for (const auto& [name, cursor] : cursors_.all()) {
    const std::optional<FrameNumber> need = cursors_.need_in(lane, *held, name);
    needed = std::min(needed, need.value_or(kNothingNeeded));
    children_done = children_done && !need;
  }
  if ((held->complete || held->abandoned) && children_done && needed >= held->next) {
    queue_.lanes().finish(lane);
  } else {
    queue_.trimmer().trim(lane, needed);
  }
}

FrameNumber Retention::start_for_empty_child() const {
  const std::shared_ptr<Lane> live = queue_.lanes().find(kLiveLane);
  if (!live) return 0;
  const FrameNumber first_here = live->frame_after_bytes(0);
  FrameNumber slowest = kNothingNeeded;
  for (const auto& [name, cursor] : cursors_.all()) {
    if (cursor.holds() && cursor.live != 0) slowest = std::min(slowest, cursor.live - 1);
  }
  slowest = std::min(slowest, copies_from_);
  return peers_.policy.linear && slowest != kNothingNeeded ? std::max(first_here, slowest) : first_here;
}

bool Retention::is_drained() const {
  const LaneState live = queue_.state(kLiveLane).value_or(LaneState{});
  return std::none_of(cursors_.all().begin(), cursors_.all().end(), [&](const auto& entry) {
    const Cursor& cursor = entry.second;
    return cursor.holds() && cursors_.answers(cursor) && cursor.live < live.next &&
           clock_.now() < cursor.live_at + Eviction::kPatienceWithStuck;
  });
}

std::string Retention::name_the_cause() const {
  const std::vector<Eviction::Burden> burdens = eviction_.weigh_children();
  if (!burdens.empty() && burdens.front().live + burdens.front().side != 0) {
    return fmt::format(
        "It waits for {0}, which is furthest behind. Bring {0} back, remove it from the topology, or {1}",
        burdens.front().child, size_.remedy());
  }
  const std::shared_ptr<Lane> live = queue_.lanes().find(kLiveLane);
  if (live && peers_.policy.linear && live->bytes_before(first_needed_by_role(queue_, peers_, kLiveLane, {})) != 0) {
    return fmt::format("It waits for `keep` to pass. Shorten that, or {}", size_.remedy());
  }
  if (live &&
      live->bytes_before(copies_from_) < live->bytes_before(first_needed_by_role(queue_, peers_, kLiveLane, {}))) {
    return fmt::format("It keeps `copies` of frames that other nodes lack. Bring those back, or {}", size_.remedy());
  }
  if (peers_.role == Role::Sink)
    return fmt::format("It waits for the target, a `delay` or a pause. See to that, or {}", size_.remedy());
  return fmt::format("Nothing in it can be deleted, so {}", size_.remedy());
}

void Retention::describe() {
  const bool was_stopped = !stoppage_.empty();
  const bool has_room = queue_.has_room(kLiveLane);
  if (has_room) had_room_at_ = clock_.now();
  if (clock_.now() < had_room_at_ + kStoppageAfter) {
    if (was_stopped) log::info("the queue has room again");
    stoppage_.clear();
  } else {
    stoppage_ = fmt::format("blocked by a full queue: {}. {}", size_.describe(), name_the_cause());
    if (!was_stopped) log::warning("{}", stoppage_);
  }

  warnings_.clear();
  if (has_room && size_.is_full() && size_.used().all > peers_.policy.max_bytes && peers_.policy.max_bytes != 0) {
    warnings_.push_back(size_.describe() + "; it goes over that until a transaction, load or audit has ended");
  } else if (std::string forecast = size_.forecast(); !forecast.empty() && stoppage_.empty()) {
    warnings_.push_back(std::move(forecast));
  }
  for (const auto& [name, cursor] : cursors_.all()) {
    if (!cursor.evicted || cursor.moved_on) continue;
    warnings_.push_back(fmt::format("evicted {} from the full queue; it loads again when it returns", name));
  }
  const std::shared_ptr<Lane> live = queue_.lanes().find(kLiveLane);
  if (const std::string trouble = live ? live->archive_trouble() : ""; !trouble.empty()) {
    warnings_.push_back(fmt::format("the archive fails: {}. Mend it, or change `archive`", trouble));
  }
}

}  // namespace fanlog::link
