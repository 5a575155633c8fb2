#include "relay/net/tunnels.h"

#include <utility>

namespace fanlog::link {
namespace {

Message reversed(Message message) {
  message.reversed = true;
  return message;
}

}  // namespace

void Tunnels::dial(LinkId link, const Endpoint& endpoint) {
  if (!endpoint.address.host.empty()) {
    dialled_[link] = endpoint.key;
    return network_.dial(link, endpoint);
  }
  const auto entrance = entrances_.find(endpoint.key.curve());
  if (entrance == entrances_.end()) return closed_.dialled.push_back(link);
  inner_links_[link] = entrance->second;
}

void Tunnels::hang_up(LinkId link) {
  inner_links_.erase(link);
  if (dialled_.erase(link) != 0) network_.hang_up(link);
  if (inner_routing_ids_.erase(route_of(link)) != 0) closed_.accepted.push_back(route_of(link));
}

void Tunnels::send_up(LinkId link, const Message& message) {
  if (dialled_.contains(link)) return network_.send_up(link, message);
  const auto inner = inner_links_.find(link);
  if (inner != inner_links_.end()) network_.send_down(inner->second, reversed(message));
}

void Tunnels::send_down(const RoutingId& routing_id, const Message& message) {
  const auto inner = inner_routing_ids_.find(routing_id);
  if (inner == inner_routing_ids_.end()) return network_.send_down(routing_id, message);
  network_.send_up(inner->second.first, reversed(message));
}

Traffic Tunnels::dialled_traffic(LinkId link) {
  const auto inner = inner_links_.find(link);
  return inner == inner_links_.end() ? network_.dialled_traffic(link) : network_.accepted_traffic(inner->second);
}

Traffic Tunnels::accepted_traffic(const RoutingId& routing_id) {
  const auto inner = inner_routing_ids_.find(routing_id);
  if (inner == inner_routing_ids_.end()) return network_.accepted_traffic(routing_id);
  return network_.dialled_traffic(inner->second.first);
}

void Tunnels::on_accepted_closed(const RoutingId& routing_id) {
  std::erase_if(entrances_, [&](const auto& entrance) { return entrance.second == routing_id; });
  for (const auto& [link, outer] : inner_links_) {
    if (outer == routing_id) closed_.dialled.push_back(link);
  }
}

bool Tunnels::runs_through(LinkId link, const RoutingId& routing_id) const {
  const auto inner = inner_links_.find(link);
  return inner != inner_links_.end() && inner->second == routing_id;
}

std::optional<std::pair<RoutingId, Bytes32>> Tunnels::sender_on(LinkId link) {
  const auto outer = dialled_.find(link);
  if (outer == dialled_.end()) return std::nullopt;
  const auto [inner, is_new] = inner_routing_ids_.try_emplace(route_of(link));
  if (is_new) inner->second = {link, outer->second.curve()};
  return std::pair(inner->first, inner->second.second);
}

Tunnels::Closed Tunnels::take_closed() { return std::exchange(closed_, {}); }

}  // namespace fanlog::link
