#include "relay/control/proof_exchange.h"

#include <algorithm>
#include <utility>

namespace fanlog::link {
namespace {

// A node sends a hundred urgent reports a second at most, so these cover a round trip of 20 s.
constexpr size_t kMostRememberedReports = 2048;

}  // namespace

void ProofExchange::on_report_sent(int64_t stamp, Instant now) {
  if (sent_.size() == kMostRememberedReports) sent_.pop_front();
  sent_.push_back({static_cast<uint32_t>(stamp), now});
}

std::optional<FreshnessProof> ProofExchange::take(const Offer& offer, Instant now) const {
  if (!offer.proof) return std::nullopt;
  const auto report = std::find_if(sent_.rbegin(), sent_.rend(),
                                   [&](const Passage& sent) { return sent.stamp == offer.proof->report; });
  if (report == sent_.rend()) return std::nullopt;
  const Instant moment = report->at + std::chrono::milliseconds(offer.proof->milliseconds_after_report);
  return FreshnessProof{offer.epoch, offer.proof->frame, std::min(moment, now)};
}

void ProofExchange::on_report_received(const std::string& child, int64_t stamp, Instant now) {
  received_[child] = {static_cast<uint32_t>(stamp), now};
}

std::optional<OfferedProof> ProofExchange::offer(const std::string& child, const FreshnessProof& proof) const {
  const auto report = received_.find(child);
  if (report == received_.end()) return std::nullopt;
  const int64_t after = std::chrono::floor<std::chrono::milliseconds>(proof.moment - report->second.at).count();
  if (!std::in_range<int32_t>(after)) return std::nullopt;
  return OfferedProof{proof.frame, report->second.stamp, static_cast<int32_t>(after)};
}

}  // namespace fanlog::link
