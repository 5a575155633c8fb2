#include "relay/net/round_trips.h"

#include <algorithm>

namespace fanlog::link {

void RoundTrips::on_answer(Instant now) {
  if (unanswered_.empty()) return;
  const Instant sent_at = unanswered_.front();
  unanswered_.pop_front();
  if (answers_++ == 0) first_answer_at_ = now;
  // Earlier pings have also waited for the handshake.
  if (sent_at < first_answer_at_) return;
  samples_.push_front(now - sent_at);
  if (samples_.size() > kMostSamples) samples_.pop_back();
}

Instant::duration RoundTrips::longest_wait(Instant now) const {
  return unanswered_.empty() ? Instant::duration() : now - std::max(unanswered_.front(), first_answer_at_);
}

Instant::duration RoundTrips::shortest_of_last(size_t count) const {
  if (samples_.empty()) return {};
  return *std::min_element(samples_.begin(), samples_.begin() + static_cast<long>(std::min(count, samples_.size())));
}

}  // namespace fanlog::link
