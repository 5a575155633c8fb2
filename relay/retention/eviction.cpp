#include "relay/retention/eviction.h"

#include <algorithm>

#include "relay/retention/role_needs.h"
#include "support/log.h"
#include "support/text/units.h"

namespace fanlog::link {
namespace {

constexpr std::chrono::seconds kPatienceWithSilent{3};
// A child that is stuck in a load gets this long too, as it may be building an index.
constexpr std::chrono::seconds kPatienceWithSlow{60};
// A slow child frees a little space now and then. The queue counts as full throughout unless it has room for this long.
constexpr std::chrono::seconds kLongestBreakWhileFull{5};
// A source whose backlog has grown by the size of the queue, or by this, writes faster than the slowest child takes it.
constexpr uint64_t kMostBacklogGrowth = uint64_t{1} << 30U;

}  // namespace

Eviction::Eviction(DiskQueue& queue, const Peers& peers, Cursors& cursors, const Clock& clock)
    : queue_(queue), peers_(peers), cursors_(cursors), clock_(clock) {}

void Eviction::note_full(Instant now, uint64_t source_backlog) {
  if (now > full_until_) full_since_ = now;
  source_backlog_ = source_backlog;
  least_source_backlog_ =
      now - full_since_ < kPatienceWithSlow ? source_backlog : std::min(least_source_backlog_, source_backlog);
  full_until_ = now + kLongestBreakWhileFull;
}

std::vector<Eviction::Burden> Eviction::weigh_children() const {
  std::vector<Burden> burdens;
  for (const auto& [name, cursor] : cursors_.all()) {
    if (cursor.holds()) burdens.push_back({name});
  }
  std::vector<LaneId> ids = queue_.side_lanes();
  ids.push_back(kLiveLane);
  for (const LaneId id : ids) {
    const std::shared_ptr<Lane> lane = queue_.lanes().find(id);
    const std::optional<LaneSummary> held = lane ? lane->summary() : std::nullopt;
    if (!held || (id == kLiveLane && is_archiving(peers_.policy, *lane))) continue;
    const FrameNumber released = first_needed_by_role(queue_, peers_, id, *held);
    const bool could_go = (held->complete || held->abandoned) && released >= held->next;
    // This much of the lane could be deleted if no child needed any of it.
    const uint64_t freeable = could_go ? held->disk_bytes : lane->bytes_before(released);
    for (Burden& burden : burdens) {
      const auto need =
          id == kLiveLane ? cursors_.all().at(burden.child).live : cursors_.need_in(id, *held, burden.child);
      if (need)
        (id == kLiveLane ? burden.live : burden.side) += freeable - std::min(freeable, lane->bytes_before(*need));
    }
  }
  std::stable_sort(burdens.begin(), burdens.end(),
                   [](const Burden& a, const Burden& b) { return a.live + a.side > b.live + b.side; });
  return burdens;
}

// `harms_others` says that waiting for this child harms a sibling or the source.
bool Eviction::has_waited_long_enough(const Burden& burden, bool harms_others) const {
  const Cursor& cursor = cursors_.all().at(burden.child);
  const Instant now = clock_.now();
  const bool in_a_load = burden.side > burden.live;
  // A sink with a small disk leaves its live frames here while it takes the rows of a load.
  const Instant live_at = burden.side != 0 ? std::max(cursor.live_at, cursor.side_at) : cursor.live_at;
  const auto idle = now - (in_a_load ? cursor.side_at : live_at);
  if (!cursors_.answers(cursor)) return idle >= kPatienceWithSilent;
  if (in_a_load) return idle >= kPatienceWithSlow;
  return idle >= kPatienceWithStuck || (harms_others && now - full_since_ >= kPatienceWithSlow);
}

void Eviction::evict_furthest_behind(const QueueSizeLimit& size, bool is_full) {
  std::vector<Burden> burdens = weigh_children();
  uint64_t most = 0;
  for (Burden& burden : burdens) {
    if (!is_full) burden.live = 0;
    most = std::max(most, burden.live + burden.side);
  }
  const auto keeps_up = [&](const Burden& burden) {
    return burden.live + burden.side < most / 2 && cursors_.answers(cursors_.all().at(burden.child));
  };
  // A burst only passes through a thin link slowly, and the load that follows an eviction would be slower still.
  const bool harms_source = source_backlog_ - least_source_backlog_ > std::min(size.limit(), kMostBacklogGrowth);
  const bool harms_others = harms_source || std::any_of(burdens.begin(), burdens.end(), keeps_up);
  // Children that are about equally far behind are evicted together, as no space is freed until all of them are gone.
  for (const Burden& burden : burdens) {
    const uint64_t bytes = burden.live + burden.side;
    if (bytes == 0 || bytes < most - most / 8 || !has_waited_long_enough(burden, harms_others)) continue;
    log::error("evicting {}, which is furthest behind, by {}: {}. What it misses is loaded again when it returns",
               burden.child, format_size(bytes), size.describe());
    cursors_.evict(burden.child);
    full_until_ = {};
  }
}

}  // namespace fanlog::link
