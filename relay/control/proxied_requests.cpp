#include "relay/control/proxied_requests.h"

#include <algorithm>

#include "support/error.h"
#include "support/runtime/runtime.h"

namespace fanlog::link {
namespace {

constexpr size_t kMostRemembered = 256;
// A ticket expires, so that the node in between cannot hold a request back for longer than this and the time
// that the request needs on a thin link.
constexpr std::chrono::seconds kTicketLife{30};

ControlReply open_and_answer(const ProxiedRequest& proxied,
                             const std::function<ControlReply(const ControlRequest&)>& answer) {
  Message message;
  try {
    message = decode(proxied.contents, "");
  } catch (const Error& flaw) {
    return {.error = flaw.what()};
  }
  const auto* request = std::get_if<ControlRequest>(&message.body);
  return request != nullptr ? answer(*request) : ControlReply{.error = "the proxied message holds no request"};
}

}  // namespace

void ProxiedRequests::remember(Caller caller) {
  if (callers_.size() == kMostRemembered) callers_.pop_front();
  callers_.push_back(std::move(caller));
}

std::optional<ProxiedRequests::Caller> ProxiedRequests::take_caller(uint64_t proxied) {
  const auto found =
      std::find_if(callers_.begin(), callers_.end(), [&](const Caller& each) { return each.proxied == proxied; });
  if (found == callers_.end()) return std::nullopt;
  Caller caller = std::move(*found);
  callers_.erase(found);
  return caller;
}

std::optional<ProxiedRequest> ProxiedRequests::run(const ProxiedRequest& proxied,
                                                   const std::function<ControlReply(const ControlRequest&)>& answer) {
  const std::optional<PublicKey> operator_key = topology_store_.operator_key();
  if (proxied.is_answer || proxied.node != topology_store_.name() || !operator_key ||
      !proxied.is_signed_by(*operator_key)) {
    return std::nullopt;
  }
  // The request may replace the key that the operator expects.
  const SecretKey key = topology_store_.key();
  const Instant sent_at = clock_.now() - longest_time_to_send(proxied.contents.size());
  const auto is_good = [&](const Ticket& ticket) { return ticket.number == proxied.ticket && sent_at < ticket.expiry; };
  const bool has_ticket = std::erase_if(tickets_, is_good) != 0;

  ProxiedRequest result{.node = proxied.node, .id = proxied.id, .ticket = runtime().random_id(), .is_answer = true};
  if (has_ticket) result.contents = encode({.body = open_and_answer(proxied, answer)});
  if (tickets_.size() == kMostRemembered) tickets_.pop_front();
  tickets_.push_back({result.ticket, clock_.now() + kTicketLife});
  result.sign(key);
  return result;
}

}  // namespace fanlog::link
