#include "relay/transfer/send_window.h"

#include <algorithm>

#include "relay/net/network.h"

namespace fanlog::link {
namespace {

using namespace std::chrono_literals;

// This covers a child of 0.1.0, which gives credit for small amounts five times a second.
constexpr auto kQueueTime = 250ms;
constexpr size_t kSmallestChunk = size_t{2} << 10U;
// A load gets one chunk after this many of changes, so that it never stands still.
constexpr uint64_t kLiveChunksForOne = 8;
// What a chunk's header adds on the wire, about.
constexpr uint64_t kChunkOverhead = 64;
// A link may pass a burst much faster than it can go on. So beyond this size a window at most triples in a round trip,
// and it falls back to this size while the link is idle.
constexpr uint64_t kHarmlessWindow = uint64_t{64} << 10U;
// Below this many bytes a second, compressing a child's chunks costs little.
constexpr double kThinRate = 200e3;

double in_seconds(Instant::duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace

double SendWindow::horizon() const { return in_seconds(2 * round_trip() + kQueueTime); }

Instant::duration SendWindow::memory() const { return std::max<Instant::duration>(1s, 4 * round_trip()); }

uint64_t SendWindow::size() const {
  const auto least = 2 * kSmallestChunk + static_cast<uint64_t>(kThinnestRate * in_seconds(round_trip()));
  return std::max({least, present_size_, earlier_size_});
}

size_t SendWindow::chunk_bytes() const { return std::clamp<size_t>(size() / 8, kSmallestChunk, Chunk::kMaxBytes); }

uint64_t SendWindow::on_the_wire() const { return static_cast<uint64_t>(rate() * in_seconds(round_trip())); }

// A lost packet holds up all behind it, and so their credit, until TCP has sent it again. The link goes on delivering
// meanwhile, and would run dry if it were not fed at its rate.
uint64_t SendWindow::unreported(Instant now) const {
  if (sent_.empty()) return 0;
  const Instant credit_due = std::max(credited_at_, sent_.front().at + round_trip());
  return static_cast<uint64_t>(rate() *
                               in_seconds(std::clamp<Instant::duration>(now - credit_due, 0s, 4 * round_trip())));
}

bool SendWindow::is_thin(Instant now) const { return full_at_ && now < *full_at_ + 2 * memory() && rate() < kThinRate; }

bool SendWindow::has_room(bool is_live, bool is_idle, Instant now) const {
  if (now < drains_until_ && !sent_.empty()) return false;
  if (!is_full_ || under_way_ + chunk_bytes() <= size() + unreported(now)) return true;
  if (is_live) return is_idle || live_under_way_ < size() / 2;
  return is_idle && (live_under_way_ == 0 || live_since_load_ >= kLiveChunksForOne * chunk_bytes() ||
                     now > credited_at_ + 2 * memory());
}

bool SendWindow::on_sent(Mark mark, size_t bytes, bool is_live, Instant now) {
  if (sent_.empty() && now > period_ends_at_ + memory()) {
    present_size_ = std::min(size(), kHarmlessWindow);
    earlier_size_ = 0;
  }
  const bool is_expired = now >= round_trip_expires_at_;
  const bool is_probe = sent_.empty() && (is_expired || now < drains_until_);
  const uint64_t cost = bytes + kChunkOverhead;
  under_way_ += cost;
  if (is_live) live_under_way_ += cost;
  live_since_load_ = is_live ? live_since_load_ + cost : 0;
  sent_.push_back({mark, cost, under_way_, now, is_live, is_probe});

  const bool fills = !is_full_ && under_way_ >= size();
  is_full_ = is_full_ || fills;
  if (is_full_) full_at_ = now;
  const bool drains = is_full_ && is_expired && !is_probe;
  if (is_probe) drains_until_ = {};
  if (drains) drains_until_ = now + 2 * (now - sent_.front().at) + 3 * round_trip() + kHeartbeat;
  // Draining costs a round trip.
  if (is_probe || drains) round_trip_expires_at_ = now + std::clamp<Instant::duration>(60 * round_trip(), 10s, 180s);

  sent_since_asking_ += cost;
  if (!is_probe && !fills && !drains && sent_since_asking_ < std::max<uint64_t>(size() / 4, chunk_bytes()))
    return false;
  sent_since_asking_ = 0;
  return true;
}

// A connection keeps its order, so whatever was sent before a credited chunk has arrived too.
void SendWindow::on_credit(Mark mark, Instant now) {
  size_t arrived = 0;
  for (size_t i = 0; i < sent_.size(); ++i) {
    if (sent_[i].mark.pull != mark.pull) continue;
    if (sent_[i].mark.total > mark.total) break;
    arrived = i + 1;
  }
  for (; arrived > 0; --arrived) {
    const Sent& sent = sent_.front();
    under_way_ -= sent.bytes;
    if (sent.is_live) live_under_way_ -= sent.bytes;
    if (sent.is_probe) round_trip_.reset();
    if (arrived == 1 || sent.is_probe) measure(sent, now);
    sent_.pop_front();
    credited_at_ = now;
  }
  is_full_ = is_full_ && under_way_ + chunk_bytes() > size();
}

void SendWindow::measure(const Sent& sent, Instant now) {
  const Instant::duration took = std::max<Instant::duration>(now - sent.at, 1us);
  round_trip_ = std::min(took, round_trip_.value_or(took));
  if (now >= period_ends_at_) {
    period_ends_at_ = now + memory();
    earlier_size_ = std::exchange(present_size_, 0);
  }
  const double delivered = static_cast<double>(sent.under_way) / in_seconds(took);
  const uint64_t most = std::max(3 * sent.under_way, kHarmlessWindow);
  present_size_ = std::max(present_size_, std::min(static_cast<uint64_t>(delivered * horizon()), most));
}

}  // namespace fanlog::link
