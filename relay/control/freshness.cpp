// An empty moment stands for "not known". std::optional orders it before every other, so the larger of two moments is
// the better evidence, and the smaller the safer.
#include "relay/control/freshness.h"

#include <algorithm>

namespace fanlog::link {
namespace {

using namespace std::chrono_literals;

// A target that crashes loses its last commits, and then needs proofs that it had already passed.
constexpr auto kMarginOfProofs = 60s;
// A load is merged only once the sink has caught up. While its position is this far back, catching up is work on it.
constexpr auto kTooFarBackToMerge = 10s;

Instant moment_before(Instant now, double seconds) {
  return now - std::chrono::ceil<Instant::duration>(std::chrono::duration<double>(seconds));
}

std::optional<Instant> moment_of(const std::optional<double>& age, Instant now) {
  return age ? std::optional(moment_before(now, *age)) : std::nullopt;
}

double seconds_from(Instant moment, Instant now) { return std::chrono::duration<double>(now - moment).count(); }

std::optional<double> age_of(const std::optional<Instant>& moment, Instant now) {
  return moment ? std::optional(seconds_from(*moment, now)) : std::nullopt;
}

Position applied_by(const RoleReport& role) { return {role.epoch, role.position, role.commit}; }

// Whether every table of a sink has all changes up to its position. One that has not described its tables since its
// start reports no topology, and one that is halted may be passing over a table.
bool has_whole_copy(const RoleReport& role) {
  const bool follows =
      role.state == NodeState::Streaming || role.state == NodeState::CatchingUp || role.state == NodeState::Paused;
  return follows && role.tables_loading == 0 && role.join_request == 0 && role.applied_topology != 0;
}

void put_moment(std::string& bytes, const std::optional<Instant>& moment, Instant now) {
  put_signed_varint(bytes, moment ? std::chrono::ceil<std::chrono::milliseconds>(now - *moment).count() : -1);
}

std::optional<Instant> read_moment(ByteReader& reader, Instant then) {
  const int64_t age = reader.signed_varint();
  return age < 0 ? std::nullopt : std::optional(then - std::chrono::milliseconds(age));
}

int64_t microseconds_of(Instant moment) {
  return std::chrono::floor<std::chrono::microseconds>(moment.time_since_epoch()).count();
}

}  // namespace

void FreshnessTracker::add(const FreshnessProof& proof) {
  const std::lock_guard lock(mutex_);
  proofs_.add(proof);
}

void FreshnessTracker::on_report_sent(int64_t stamp) {
  const std::lock_guard lock(mutex_);
  exchange_.on_report_sent(stamp, clock_.now());
}

void FreshnessTracker::take_proof(const Offer& offer) {
  const std::lock_guard lock(mutex_);
  if (const std::optional<FreshnessProof> proof = exchange_.take(offer, clock_.now())) proofs_.add(*proof);
}

void FreshnessTracker::on_report_received(const std::string& child, int64_t stamp) {
  const std::lock_guard lock(mutex_);
  exchange_.on_report_received(child, stamp, clock_.now());
}

void FreshnessTracker::attach_proof(const std::string& child, Offer& offer) const {
  const std::lock_guard lock(mutex_);
  if (const std::optional<FreshnessProof> newest = proofs_.met_by(offer.epoch, kNoFrame)) {
    offer.proof = exchange_.offer(child, *newest);
  }
}

std::optional<Instant> FreshnessTracker::proven(const Position& position, Instant until) const {
  const std::optional<FreshnessProof> proof = proofs_.met_by(position.epoch, position.frame);
  return proof ? std::optional(std::min(proof->moment, until)) : std::nullopt;
}

// The node's positions are taken to have held up to `until`.
FreshnessTracker::Moments FreshnessTracker::judge(const Tracked& node, Instant until) const {
  return {std::max(node.known.queue, proven(node.received, until)),
          node.is_whole ? std::max(node.known.copy, proven(node.applied, until)) : node.known.copy};
}

// A sink that loads a table again goes on applying the others, so its position says nothing of that table. The copy
// stays as old as it was when it was last whole, unless the target has since been emptied or set back.
std::optional<Instant> FreshnessTracker::copy_before_interruption(const Tracked& node, const RoleReport& role) const {
  const std::optional<Instant> before = judge(node, node.made_at).copy;
  if (role.epoch == 0) return role.join_request == 0 ? before : std::nullopt;
  const bool has_gone_on = role.epoch >= node.applied.epoch && role.position >= node.applied.frame;
  return has_gone_on ? before : std::min(before, proven(applied_by(role), Instant::max()));
}

void FreshnessTracker::note_movement(Tracked& node, const RoleReport& role, Instant made_at) const {
  const bool has_loaded = role.tables_loading != node.tables_loading || role.rows_loaded != node.rows_loaded;
  const bool has_applied = role.position != node.applied.frame || role.commit != node.applied.commit;
  const bool applying_counts =
      role.tables_loading == 0 || proven(applied_by(role), made_at) < made_at - kTooFarBackToMerge;
  if (has_loaded || (has_applied && applying_counts)) node.copy_moved_at = made_at;
}

FreshnessTracker::Tracked& FreshnessTracker::track(const std::string& name) {
  const Instant now = clock_.now();
  return nodes_.try_emplace(name, Tracked{.queue_moved_at = now, .copy_moved_at = now}).first->second;
}

void FreshnessTracker::note(const NodeReport& report, const RoleReport& role, Instant made_at) {
  const std::lock_guard lock(mutex_);
  Tracked& node = track(report.name);
  Moments known;
  if (!has_whole_copy(role)) known.copy = copy_before_interruption(node, role);
  if (role.state == NodeState::Unreachable) known.queue = judge(node, node.made_at).queue;
  if (report.received != node.received.frame) node.queue_moved_at = made_at;
  note_movement(node, role, made_at);
  if (const std::optional<Freshness>& told = report.freshness) {
    const Instant judged_at = std::min(moment_before(made_at, -told->report_age), clock_.now());
    known.queue = std::max(known.queue, moment_of(told->queue_age, judged_at));
    known.copy = std::max(known.copy, moment_of(told->copy_age, judged_at));
    node.queue_moved_at = moment_before(judged_at, told->queue_quiet_seconds);
    node.copy_moved_at = moment_before(judged_at, told->copy_quiet_seconds);
  }
  node.made_at = made_at;
  node.received = {report.received_epoch, report.received};
  if (role.epoch != 0 || role.join_request != 0) node.applied = applied_by(role);
  node.is_whole = has_whole_copy(role);
  node.tables_loading = role.tables_loading;
  node.rows_loaded = role.rows_loaded;
  node.known = known;
}

void FreshnessTracker::note_intake(LaneId lane) {
  const std::lock_guard lock(mutex_);
  Tracked& own = track(own_name_);
  own.queue_moved_at = clock_.now();
  if (lane != kLiveLane && own.tables_loading != 0) own.copy_moved_at = own.queue_moved_at;
}

void FreshnessTracker::note_round() {
  const std::lock_guard lock(mutex_);
  Tracked& own = track(own_name_);
  if (own.tables_loading == 0) own.copy_moved_at = clock_.now();
}

void FreshnessTracker::keep_only(const std::string& own_name, const std::set<std::string>& beneath) {
  const std::lock_guard lock(mutex_);
  own_name_ = own_name;
  std::erase_if(nodes_, [&](const auto& entry) { return entry.first != own_name && !beneath.contains(entry.first); });
}

Freshness FreshnessTracker::of(const NodeReport& report) const {
  const std::lock_guard lock(mutex_);
  const auto found = nodes_.find(report.name);
  if (found == nodes_.end()) return {};
  const Tracked& node = found->second;
  const Instant now = clock_.now();
  // Nobody knows what has become of a silent node, so no later proof counts for it, even if the source is idle.
  const Moments moments = judge(node, report.role.state == NodeState::Unreachable ? node.made_at : now);
  return {age_of(moments.queue, now), age_of(moments.copy, now), seconds_from(node.queue_moved_at, now),
          seconds_from(node.copy_moved_at, now), report.silent_seconds};
}

std::string FreshnessTracker::encode() {
  const std::lock_guard lock(mutex_);
  if (proofs_.empty()) return {};
  const Instant now = clock_.now();
  std::string bytes;
  put_signed_varint(bytes, clock_.wall_time());
  put_signed_varint(bytes, microseconds_of(now));
  put_varint(bytes, nodes_.size());
  Instant needed = now;
  for (const auto& [name, node] : nodes_) {
    const Moments moments = judge(node, node.made_at);
    put_sized(bytes, name);
    put_varint(bytes, node.applied.epoch.value());
    put_varint(bytes, node.applied.frame.value());
    put_moment(bytes, moments.queue, now);
    put_moment(bytes, moments.copy, now);
    for (const std::optional<Instant>& moment : {moments.queue, moments.copy, proven(node.applied, now)}) {
      needed = std::min(needed, moment.value_or(now));
    }
  }
  proofs_.prune(needed - kMarginOfProofs, now);
  proofs_.encode(bytes, now);
  return bytes;
}

// The wall clock may have been set meanwhile, and the monotonic one starts again when the host does. The longer of the
// times that the two tell is taken, as a lag must rather be too large than too small.
void FreshnessTracker::restore(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::lock_guard lock(mutex_);
  const Instant now = clock_.now();
  ByteReader reader(bytes);
  const int64_t by_wall_clock = clock_.wall_time() - reader.signed_varint();
  const int64_t uptime_then = reader.signed_varint();
  const int64_t uptime = microseconds_of(now);
  const int64_t by_monotonic_clock = uptime >= uptime_then ? uptime - uptime_then : uptime;
  const Instant then = now - std::chrono::microseconds(std::max(by_wall_clock, by_monotonic_clock));
  for (uint64_t left = reader.varint(); left > 0; --left) {
    Tracked& node = track(std::string(reader.sized()));
    node.applied.epoch = Epoch(reader.varint());
    node.applied.frame = FrameNumber(reader.varint());
    node.known.queue = read_moment(reader, then);
    node.known.copy = read_moment(reader, then);
  }
  proofs_.decode(reader, then);
}

}  // namespace fanlog::link
