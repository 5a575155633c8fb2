// A full queue first stops taking frames, which costs nothing, and evicts only a child that has had its time. Otherwise
// a burst or a load that is larger than the queue would evict children that are well, and their reloads would again.
#include "relay/retention/retention.h"

#include <algorithm>
#include <limits>

#include "support/log.h"
#include "support/text/units.h"

namespace fanlog::link {
namespace {

using namespace std::chrono_literals;

constexpr FrameNumber kNothingNeeded{std::numeric_limits<uint64_t>::max()};

constexpr auto kPatienceWithSilent = 3s;
constexpr auto kPatienceWithStuck = 15s;
// A child that is stuck in a load gets this long too, as it may be building an index.
constexpr auto kPatienceWithSlow = 60s;
constexpr auto kLongestBreakInSpell = 5s;
constexpr auto kStoppageAfter = 2s;
constexpr auto kTidyInterval = 1s;

}  // namespace

Retention::Retention(DiskQueue& queue, const Peers& peers, Cursors& cursors, const Clock& clock)
    : queue_(queue), peers_(peers), cursors_(cursors), clock_(clock), had_room_at_(clock.now()) {}

void Retention::tick(const QueueQuota::Others& others, bool role_needs_more) {
  const Instant now = clock_.now();
  cursors_.tick();
  quota_.measure(now, queue_, peers_.policy.max_bytes, others);
  queue_.lanes().fit_segments_to(quota_.limit());
  queue_.room().set_limits({quota_.limit(), quota_.ceiling(), peers_.role != Role::Relay, role_needs_more});
  if (quota_.is_full()) {
    if (now > spell_until_) spell_from_ = now;
    spell_until_ = now + kLongestBreakInSpell;
  }

  const bool frees = trim_live();
  for (const LaneId lane : queue_.side_lanes()) trim_side(lane);
  const bool is_short = (quota_.is_full() && !frees) || quota_.used().side > quota_.limit() / 2;
  if (is_short && !peers_.policy.blocks) evict();
  describe();
  if (now < tidy_at_) return;
  tidy_at_ = now + kTidyInterval;
  queue_.trimmer().ask_for_sweep();
}

FrameNumber Retention::role_need(LaneId lane, const LaneSummary& held) const {
  const bool reads = lane == kLiveLane ? peers_.role != Role::Relay : intersects(*held.addressees, peers_.own);
  return reads ? queue_.lanes().released(lane) : kNothingNeeded;
}

bool Retention::trim_live() {
  const std::shared_ptr<Lane> live = queue_.lanes().find(kLiveLane);
  if (!live) return false;
  const QueuePolicy& policy = peers_.policy;
  // While the archive works, children do not hold segments back, because they can be served from the archive.
  const bool archiving = archives(*live);
  FrameNumber needed = role_need(kLiveLane, {});
  for (const auto& [name, cursor] : cursors_.all()) {
    if (cursor.holds() && !archiving) needed = std::min(needed, cursor.live);
  }
  const uint64_t comfortable = quota_.limit() - quota_.limit() / 4;
  const bool gives_way = quota_.used().all > comfortable && (archiving || !policy.blocks);
  if (policy.linear) {
    FrameNumber kept = live->first_to_keep(clock_.wall_time(), std::chrono::microseconds(policy.keep).count());
    if (gives_way) kept = std::max(kept, live->frame_after_bytes(quota_.used().all - comfortable));
    needed = std::min(needed, kept);
  }
  // A keeper is a node that counts towards the origin's `copies`. It holds the frames from `copies_from_` on in case
  // the origin is lost, but deletes the oldest of them when its queue is nearly full. An origin never does so, since no
  // other node may have those frames yet.
  const FrameNumber spared =
      gives_way && peers_.is_keeper ? live->frame_after_bytes(quota_.used().all - comfortable) : FrameNumber();
  if (!archiving) needed = std::min(needed, std::max(copies_from_, spared));
  queue_.trimmer().trim(kLiveLane, needed, gives_way && !archiving);
  return live->bytes_before(needed) != 0;
}

void Retention::trim_side(LaneId lane) {
  const std::optional<LaneSummary> held = queue_.lanes().summary(lane);
  if (!held) return;
  FrameNumber needed = role_need(lane, *held);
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

std::vector<Retention::Burden> Retention::weigh_children() const {
  std::vector<Burden> burdens;
  for (const auto& [name, cursor] : cursors_.all()) {
    if (cursor.holds()) burdens.push_back({name});
  }
  std::vector<LaneId> ids = queue_.side_lanes();
  ids.push_back(kLiveLane);
  for (const LaneId id : ids) {
    const std::shared_ptr<Lane> lane = queue_.lanes().find(id);
    const std::optional<LaneSummary> held = lane ? lane->summary() : std::nullopt;
    if (!held || (id == kLiveLane && archives(*lane))) continue;
    const FrameNumber released = role_need(id, *held);
    const bool could_go = (held->complete || held->abandoned) && released >= held->next;
    const uint64_t loose = could_go ? held->disk_bytes : lane->bytes_before(released);
    for (Burden& burden : burdens) {
      const auto need =
          id == kLiveLane ? cursors_.all().at(burden.child).live : cursors_.need_in(id, *held, burden.child);
      if (need) (id == kLiveLane ? burden.live : burden.side) += loose - std::min(loose, lane->bytes_before(*need));
    }
  }
  std::stable_sort(burdens.begin(), burdens.end(),
                   [](const Burden& a, const Burden& b) { return a.live + a.side > b.live + b.side; });
  return burdens;
}

// `has_rival` says that waiting for this child harms a sibling or the source.
bool Retention::has_had_its_time(const Burden& burden, bool has_rival) const {
  const Cursor& cursor = cursors_.all().at(burden.child);
  const Instant now = clock_.now();
  const bool in_a_load = burden.side > burden.live;
  const auto idle = now - (in_a_load ? cursor.side_at : cursor.live_at);
  if (!cursors_.answers(cursor)) return idle >= kPatienceWithSilent;
  if (in_a_load) return idle >= kPatienceWithSlow;
  return idle >= kPatienceWithStuck || (has_rival && now - spell_from_ >= kPatienceWithSlow);
}

void Retention::evict() {
  std::vector<Burden> burdens = weigh_children();
  uint64_t most = 0;
  for (Burden& burden : burdens) {
    if (!quota_.is_full()) burden.live = 0;
    most = std::max(most, burden.live + burden.side);
  }
  const auto is_well = [&](const Burden& burden) {
    return burden.live + burden.side < most / 2 && cursors_.answers(cursors_.all().at(burden.child));
  };
  const bool has_rival = peers_.role == Role::Origin || std::any_of(burdens.begin(), burdens.end(), is_well);
  // Children that are about equally far behind are evicted together, as no space is freed until all of them are gone.
  for (const Burden& burden : burdens) {
    const uint64_t bytes = burden.live + burden.side;
    if (bytes == 0 || bytes < most - most / 8 || !has_had_its_time(burden, has_rival)) continue;
    log::error("evicting {}, which is furthest behind, by {}: {}. What it misses is loaded again when it returns",
               burden.child, format_size(bytes), quota_.describe());
    cursors_.evict(burden.child);
    spell_until_ = {};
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
           clock_.now() < cursor.live_at + kPatienceWithStuck;
  });
}

std::string Retention::name_the_cause() const {
  const std::vector<Burden> burdens = weigh_children();
  if (!burdens.empty() && burdens.front().live + burdens.front().side != 0) {
    return fmt::format(
        "It waits for {0}, which is furthest behind. Bring {0} back, remove it from the topology, or {1}",
        burdens.front().child, quota_.remedy());
  }
  const std::shared_ptr<Lane> live = queue_.lanes().find(kLiveLane);
  if (live && peers_.policy.linear && live->bytes_before(role_need(kLiveLane, {})) != 0) {
    return fmt::format("It waits for `keep` to pass. Shorten that, or {}", quota_.remedy());
  }
  if (live && live->bytes_before(copies_from_) < live->bytes_before(role_need(kLiveLane, {}))) {
    return fmt::format("It keeps `copies` of frames that other nodes lack. Bring those back, or {}", quota_.remedy());
  }
  if (peers_.role == Role::Sink)
    return fmt::format("It waits for the target, a `delay` or a pause. See to that, or {}", quota_.remedy());
  return fmt::format("Nothing in it can be deleted, so {}", quota_.remedy());
}

void Retention::describe() {
  const bool was_stopped = !stoppage_.empty();
  const bool has_room = queue_.has_room(kLiveLane);
  if (has_room) had_room_at_ = clock_.now();
  if (clock_.now() < had_room_at_ + kStoppageAfter) {
    if (was_stopped) log::info("the queue has room again");
    stoppage_.clear();
  } else {
    stoppage_ = fmt::format("blocked by a full queue: {}. {}", quota_.describe(), name_the_cause());
    if (!was_stopped) log::warning("{}", stoppage_);
  }

  warnings_.clear();
  if (has_room && quota_.is_full() && quota_.used().all > peers_.policy.max_bytes && peers_.policy.max_bytes != 0) {
    warnings_.push_back(quota_.describe() + "; it goes over that until a transaction, load or audit has ended");
  } else if (std::string forecast = quota_.forecast(); !forecast.empty() && stoppage_.empty()) {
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
