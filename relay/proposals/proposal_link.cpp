#include "relay/proposals/proposal_link.h"

#include <algorithm>
#include <utility>

namespace fanlog::link {
namespace {

constexpr uint16_t kRevisionWithProposals = 2;
constexpr const char* kOldParentSubject = "old parent";

}  // namespace

ProposalLink::ProposalLink(std::string node, std::string stream, const Parts& parts, const Clock& clock)
    : node_(std::move(node)),
      stream_(std::move(stream)),
      parts_(parts),
      spool_(parts.queue.lanes().disk(), parts.queue.lanes().folder(), parts.queue.signals(),
             [this] { parts_.queue.wake_links(); }),
      receiver_(spool_, [this](const std::string& child,
                               Body body) { parts_.downlinks.send(child, stream_, std::move(body)); }),
      forwarder_(spool_, clock, [this](const std::string& parent, Body body) {
        parts_.uplinks.send(parent, stream_, std::move(body));
      }) {}

void ProposalLink::on_peers_changed(const Topology& topology) {
  sinks_ = {node_};
  for (const auto& [name, child] : parts_.peers.children) sinks_.insert(child.nodes.begin(), child.nodes.end());
  std::erase_if(sinks_, [&](const std::string& name) { return topology.node(name).role != Role::Sink; });
  has_writers_ =
      std::ranges::any_of(sinks_, [&](const std::string& name) { return !topology.node(name).rules.writes.empty(); });
  spool_.configure(node_, sinks_, parts_.peers.policy.max_bytes);
  choose_parent();
}

void ProposalLink::on_parent_message(const std::string& parent, const Body& body) {
  const auto* ack = std::get_if<ProposalAck>(&body);
  const auto is_it = [&](const Peers::Parent& known) { return known.name == parent; };
  // After a role swap, a former parent is a child, and an origin takes nobody's word for what is decided.
  if (ack == nullptr || parts_.peers.role == Role::Origin || std::ranges::none_of(parts_.peers.parents, is_it)) return;
  forwarder_.on_ack(parent, *ack);
}

void ProposalLink::on_child_message(const std::string& child, const Body& body) {
  const auto* chunk = std::get_if<ProposalChunk>(&body);
  if (chunk == nullptr) return;
  if (sinks_.contains(chunk->sink) && parts_.peers.children.at(child).nodes.contains(chunk->sink)) {
    return receiver_.on_chunk(child, *chunk);
  }
  parts_.refusals.write(fmt::format("refused proposals from {} of a sink that is not beneath it", child));
  parts_.downlinks.send(child, stream_, ProposalAck{.sink = chunk->sink, .run = chunk->run, .is_full = true});
}

bool ProposalLink::advance() {
  const std::set<std::string> changed = spool_.take_changed();
  if (!changed.empty()) receiver_.advance(changed);
  if (!changed.empty() && forwarder_.parent().empty()) choose_parent();
  if (const RoundTrips* round_trips = parts_.uplinks.round_trips(forwarder_.parent())) {
    forwarder_.advance(changed, round_trips->best());
  }
  return !changed.empty();
}

void ProposalLink::tick() {
  spool_.write();
  receiver_.advance({});
  forwarder_.tick();
  choose_parent();
}

void ProposalLink::choose_parent() {
  if (parts_.peers.role == Role::Origin) return;
  const std::vector<std::string> connected = parts_.fetcher.connected();
  const std::string serving = parts_.fetcher.status().parent;
  std::vector<std::string> usable;
  std::string old;
  for (const Peers::Parent& parent : parts_.peers.parents) {
    if (std::count(connected.begin(), connected.end(), parent.name) == 0 || (parent.former && !usable.empty()))
      continue;
    if (parts_.uplinks.revision(parent.name) < kRevisionWithProposals) {
      old = parent.name;
    } else {
      usable.insert(parent.name == serving ? usable.begin() : usable.end(), parent.name);
    }
  }
  forwarder_.choose_parent(usable);

  Troubles& troubles = parts_.queue.signals().troubles();
  const bool had_old_parent = std::exchange(has_old_parent_, has_writers_ && !old.empty());
  if (has_old_parent_) {
    troubles.raise({Activity::Writes, kOldParentSubject, usable.empty() ? Severity::Error : Severity::Warning,
                    fmt::format("local writes cannot travel through {}, which runs an older release", old),
                    fmt::format("Upgrade {}", old)});
  } else if (had_old_parent) {
    troubles.cure(Activity::Writes, kOldParentSubject);
  }
}

}  // namespace fanlog::link
