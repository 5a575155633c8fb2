#include "relay/proposals/forwarder.h"

#include <algorithm>
#include <utility>

namespace fanlog::link {
namespace {

constexpr uint64_t kSmallestUploadWindow = uint64_t{2} << 10U;
// A parent holds this much of each child in memory at worst. A long link may hold more on the wire.
constexpr uint64_t kNearUploadWindow = uint64_t{256} << 10U;
constexpr uint64_t kLargestUploadWindow = uint64_t{8} << 20U;
constexpr double kFastestUpload = 20e6;
constexpr uint64_t kChunksInWindow = 4;
constexpr std::chrono::milliseconds kUploadSlack{400};

constexpr std::chrono::seconds kLeastPatienceWithParent{3};
constexpr std::chrono::seconds kMostPatienceWithParent{60};
// A parent tells of every change by itself. Asking again covers one that did not know the sink yet.
constexpr std::chrono::seconds kAskAgainAfter{15};

double in_seconds(Instant::duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace

ProposalForwarder::ProposalForwarder(ProposalSpool& spool, const Clock& clock, Send send)
    : spool_(spool), clock_(clock), send_(std::move(send)), patience_(kLeastPatienceWithParent) {}

void ProposalForwarder::choose_parent(const std::vector<std::string>& parents) {
  if (parents.empty()) return use_parent("");
  const auto present = std::find(parents.begin(), parents.end(), parent_);
  if (std::exchange(best_parent_, parents.front()) != parents.front() || present == parents.end()) {
    return use_parent(parents.front());
  }
  if (under_way_ != 0 || clock_.now() < progress_at_ + patience_ + 4 * round_trip_) return;
  patience_ = std::min<Instant::duration>(2 * patience_, kMostPatienceWithParent);
  use_parent(std::next(present) == parents.end() ? parents.front() : *std::next(present));
}

void ProposalForwarder::use_parent(const std::string& parent) {
  if (parent == parent_) return;
  parent_ = parent;
  progress_at_ = clock_.now();
  uploads_.clear();
  under_way_ = 0;
  window_ = kSmallestUploadWindow;
  timed_.reset();
  const std::vector<std::string> holders = spool_.holders();
  due_ = {holders.begin(), holders.end()};
}

void ProposalForwarder::on_closed(const std::string& parent) {
  if (parent == parent_) use_parent("");
}

void ProposalForwarder::forget(const std::string& sink) {
  const auto upload = uploads_.extract(sink);
  if (upload) under_way_ -= upload.mapped().sent - upload.mapped().acknowledged;
  if (timed_ && timed_->sink == sink) timed_.reset();
}

void ProposalForwarder::on_ack(const std::string& parent, const ProposalAck& ack) {
  const RunState before = spool_.state(ack.sink);
  if (before.run == 0) return;
  // A parent that was used earlier may still have something to report.
  spool_.release(ack.sink, ack.run, ack.released);
  const auto found = uploads_.find(ack.sink);
  if (parent != parent_ || found == uploads_.end() || found->second.run != ack.run) return;
  if (ack.released > before.first) {
    progress_at_ = clock_.now();
    patience_ = kLeastPatienceWithParent;
  }
  Upload& upload = found->second;
  under_way_ -= upload.sent - upload.acknowledged;
  // A parent without room drops the bytes that are under way.
  upload.sent = upload.is_known && !ack.is_full ? std::max(upload.sent, ack.next) : ack.next;
  upload.acknowledged = ack.next;
  under_way_ += upload.sent - upload.acknowledged;
  upload.is_known = true;
  upload.is_full = ack.is_full;
  upload.heard_at = clock_.now();
  due_.insert(ack.sink);
  if (!timed_ || timed_->sink != ack.sink) return;
  if (ack.next >= timed_->end) resize_window(*timed_);
  if (ack.next >= timed_->end || ack.is_full) timed_.reset();
}

void ProposalForwarder::resize_window(const Timed& timed) {
  const double horizon = in_seconds(2 * round_trip_ + kUploadSlack);
  const double took = in_seconds(clock_.now() - timed.sent_at);
  if (took <= horizon) {
    const auto on_the_wire = static_cast<uint64_t>(in_seconds(round_trip_) * kFastestUpload);
    window_ = std::min({std::max(window_, 2 * timed.under_way), kNearUploadWindow + on_the_wire, kLargestUploadWindow});
  } else {
    const auto delivered = static_cast<uint64_t>(static_cast<double>(timed.under_way) * horizon / took);
    window_ = std::max({std::min(delivered, window_), window_ / 4, kSmallestUploadWindow});
  }
}

void ProposalForwarder::advance(const std::set<std::string>& changed, Instant::duration round_trip) {
  if (parent_.empty()) return;
  round_trip_ = round_trip;
  for (const std::string& sink : changed) {
    const auto upload = uploads_.find(sink);
    if (upload != uploads_.end() && upload->second.run != spool_.state(sink).run) forget(sink);
    due_.insert(sink);
  }
  std::optional<Timed> last;
  while (!due_.empty() && under_way_ < window_) {
    const auto next = due_.upper_bound(served_);
    served_ = next != due_.end() ? *next : *due_.begin();
    if (!send_chunk(served_, last)) due_.erase(served_);
  }
  if (!timed_) timed_ = std::move(last);
}

// Says whether the sink may have more to send.
bool ProposalForwarder::send_chunk(const std::string& sink, std::optional<Timed>& last) {
  const RunState state = spool_.state(sink);
  if (state.first == state.next) return false;
  const auto [entry, is_new] = uploads_.try_emplace(sink, Upload{.run = state.run, .heard_at = clock_.now()});
  Upload& upload = entry->second;
  if (is_new) send_(parent_, ProposalChunk{sink, state.run, state.first, state.first});
  if (!upload.is_known || upload.is_full || upload.run != state.run || upload.sent >= state.next) return false;
  if (upload.sent < state.first) {
    // Another parent has had more of the run decided, so this one is asked where it stands after hearing that.
    forget(sink);
    return true;
  }
  const size_t count = std::min({state.next - upload.sent, window_ / kChunksInWindow, ProposalChunk::kMaxBytes});
  std::optional<std::string> bytes = spool_.read(sink, state.run, upload.sent, count);
  if (!bytes) return false;
  send_(parent_, ProposalChunk{sink, state.run, state.first, upload.sent, std::move(*bytes)});
  upload.sent += count;
  under_way_ += count;
  last = Timed{sink, upload.sent, clock_.now(), under_way_};
  return true;
}

void ProposalForwarder::tick() {
  const Instant now = clock_.now();
  const std::vector<std::string> holders = spool_.holders();
  if (holders.empty()) progress_at_ = now;
  for (const std::string& sink : holders) {
    const auto upload = uploads_.find(sink);
    if (upload == uploads_.end() || upload->second.sent != upload->second.acknowledged) continue;
    if (now < upload->second.heard_at + kAskAgainAfter) continue;
    forget(sink);
    due_.insert(sink);
  }
}

}  // namespace fanlog::link
