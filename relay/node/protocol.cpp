#include "relay/node/protocol.h"

#include <algorithm>

#include "relay/queue/record.h"
#include "support/error.h"
#include "support/log.h"
#include "topology/keys.h"

namespace fanlog::link {
namespace {

// Acknowledgements, deletion and the detection of silent peers run at this interval unless the node is idle. Frames are
// forwarded without waiting for a tick.
constexpr std::chrono::milliseconds kTickInterval{200};
constexpr std::chrono::seconds kAskOthersAfter{1};

}  // namespace

Protocol::Protocol(TopologyStore& topology_store, Network& network, const Clock& clock, OpenQueue open_queue)
    : topology_store_(topology_store),
      role_(topology_store.topology().node(topology_store.name()).role),
      network_(network),
      clock_(clock),
      open_queue_(std::move(open_queue)),
      refusals_(clock),
      proxied_requests_(topology_store, clock),
      uplinks_(topology_store, network_, clock,
               [this](const std::string& parent) {
                 for (auto& [name, stream] : streams_) stream->on_parent_closed(parent);
               }),
      downlinks_(topology_store, network_, clock,
                 [this](const std::string& child) {
                   for (auto& [name, stream] : streams_) stream->on_child_closed(child);
                 }),
      connected_at_(clock.now()) {
  follow_topology();
}

Stream& Protocol::stream(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = streams_.find(name);
  if (found == streams_.end()) throw Error("{} does not carry the stream {}", topology_store_.name(), name);
  return *found->second;
}

KeyHolder Protocol::identify(const Bytes32& key, const std::string& address) {
  if (const std::string* owner = topology_store_.identify(key)) {
    return *owner == kOperator ? KeyHolder::Operator : KeyHolder::Node;
  }
  refusals_.write(
      fmt::format("refused a key from {} that is not in the topology; for a new node, run `fanlog activate`", address));
  return KeyHolder::Stranger;
}

void Protocol::on_accepted_message(const RoutingId& routing_id, const Bytes32& key, const Message& message) {
  if (!message.reversed) {
    if (std::holds_alternative<Hello>(message.body)) network_.on_hello(routing_id, key);
    on_call(routing_id, key, message);
  } else if (network_.runs_through(message.session, routing_id)) {
    downlinks_.on_traffic(routing_id);
    on_answer(message.session, message);
  }
}

void Protocol::on_accepted_closed(const RoutingId& routing_id) {
  downlinks_.on_closed(routing_id);
  network_.on_accepted_closed(routing_id);
}

void Protocol::on_dialled_message(LinkId link, const Message& message) {
  if (!message.reversed) return on_answer(link, message);
  // A tunnelled message also counts as a sign of life of the connection, whose own pings may be queued behind frames.
  uplinks_.on_traffic(link, message.topology_version);
  if (const auto sender = network_.sender_on(link)) on_call(sender->first, sender->second, message);
}

// Handles a message from the end that began the session.
void Protocol::on_call(const RoutingId& routing_id, const Bytes32& key, const Message& message) {
  const auto reply = [&](Body body) {
    network_.send_down(routing_id, {message.session, topology_store_.version(), "", std::move(body)});
  };
  const std::string* owner = topology_store_.identify(key);
  if (owner == nullptr) refusals_.write("refused a peer whose key is no longer in the topology");
  if (owner == nullptr || dismissed_) return reply(Reset{});
  const std::string peer = *owner;
  if (peer == kOperator) return on_operator_message(routing_id, message);
  if (std::holds_alternative<ControlRequest>(message.body)) {
    refusals_.write(fmt::format("refused a command from {}, which is not the operator", peer));
    return reply(ControlReply{.error = "only the operator's key may control a node; use operator.key"});
  }
  if (turns_children_away()) return reply(Reset{});
  if (!downlinks_.on_message(peer, routing_id, key, message)) return;
  if (const auto* proxied = std::get_if<ProxiedRequest>(&message.body)) {
    return on_proxied_request(peer, *proxied, [&](const ProxiedRequest& result) { downlinks_.send(peer, "", result); });
  }
  if (!message.stream.empty() && !streams_.contains(message.stream)) {
    return refusals_.write(fmt::format("refused {} a stream that this node does not carry", peer));
  }

  if (const auto* document = std::get_if<Document>(&message.body)) on_document(peer, *document);
  if (dismissed_) return;
  for (auto& [name, stream] : streams_) {
    // Whatever concerns the whole session is answered with an offer for each stream.
    if (message.stream.empty()) stream->on_child_message(peer, Ping{});
    if (message.stream == name) stream->on_child_message(peer, message.body);
  }
}

void Protocol::on_operator_message(const RoutingId& routing_id, const Message& message) {
  const auto* proxied = std::get_if<ProxiedRequest>(&message.body);
  if (const Liveness* liveness = proxied != nullptr ? liveness_of(proxied->node) : nullptr) {
    const Instant due = clock_.now() + liveness->patience() + longest_time_to_send(proxied->contents.size());
    proxied_requests_.remember(
        {proxied->id, routing_id, message.session, message.revision >= 1 ? proxied->node : "", due});
    if (!uplinks_.has_session(proxied->node)) return downlinks_.send(proxied->node, "", *proxied);
    return uplinks_.send(proxied->node, "", *proxied);
  }
  const auto* request = std::get_if<ControlRequest>(&message.body);
  Body body = request != nullptr ? Body(answer(*request)) : Body(Reset{});
  // The operator names the version whose document it has had over this connection.
  auto* reply = std::get_if<ControlReply>(&body);
  if (reply != nullptr && !reply->reports.empty() && message.topology_version == topology_store_.version()) {
    reply->document.clear();
  }
  network_.send_down(routing_id, {message.session, topology_store_.version(), "", std::move(body)});
}

// Null if there is no session with the peer in either direction.
const Liveness* Protocol::liveness_of(const std::string& peer) const {
  const Liveness* liveness = uplinks_.liveness(peer);
  return liveness != nullptr ? liveness : downlinks_.liveness(peer);
}

// The operator cannot see the link over which its request was passed on, so it is told while an answer may yet come.
void Protocol::keep_callers_waiting() {
  for (ProxiedRequests::Caller& caller : proxied_requests_.callers()) {
    const Liveness* liveness = liveness_of(caller.awaited_node);
    if (liveness == nullptr || clock_.now() > caller.answer_due) continue;
    if (liveness->is_amid_a_message()) caller.answer_due = std::max(caller.answer_due, liveness->deadline());
    network_.send_down(caller.routing_id, {caller.session, topology_store_.version(), "", Ping{.is_unasked = true}});
  }
}

// A fenced origin resets its children's sessions, so that they try the origin's next address.
bool Protocol::turns_children_away() const {
  const NodeSpec& self = topology_store_.topology().node(topology_store_.name());
  return role_ == Role::Origin && self.address && streams_.at(self.stream())->is_fenced();
}

void Protocol::on_proxied_request(const std::string& peer, const ProxiedRequest& proxied,
                                  const std::function<void(const ProxiedRequest&)>& send_back) {
  if (proxied.is_answer) {
    const std::optional<ProxiedRequests::Caller> caller = proxied_requests_.take_caller(proxied.id);
    if (caller) network_.send_down(caller->routing_id, {caller->session, topology_store_.version(), "", proxied});
    return;
  }
  const auto result = proxied_requests_.run(proxied, [this](const ControlRequest& request) { return answer(request); });
  if (result) return send_back(*result);
  refusals_.write(fmt::format("refused a command through {} that the operator has not signed", peer));
}

// Handles a message from the other end of a session that this node began.
void Protocol::on_answer(LinkId link, const Message& message) {
  const std::optional<std::string> peer = uplinks_.on_message(link, message);
  if (!peer || dismissed_) return;
  if (const auto* proxied = std::get_if<ProxiedRequest>(&message.body)) {
    return on_proxied_request(*peer, *proxied, [&](const ProxiedRequest& result) { uplinks_.send(*peer, "", result); });
  }
  if (const auto* document = std::get_if<Document>(&message.body)) return on_document(*peer, *document);
  const auto found = streams_.find(message.stream);
  if (found != streams_.end()) found->second->on_parent_message(*peer, message.body);
}

void Protocol::on_document(const std::string& peer, const Document& document) {
  const uint64_t version = topology_store_.version();
  const TopologyStore::Verdict verdict = topology_store_.consider(document.bytes);
  if (verdict.adopted) on_adopted();
  if (!verdict.refusal.empty()) {
    refusals_.write(fmt::format("staying with topology {} despite {}: {}", version, peer, verdict.refusal));
  }
}

// The document goes out first: also to the nodes that it removes, and ahead of every frame that depends on it.
void Protocol::on_adopted() {
  downlinks_.spread_document();
  uplinks_.spread_document();
  dismissed_ = topology_store_.removed() || has_new_role();
  if (dismissed_) return;
  downlinks_.review();
  follow_topology();
  uplinks_.review(false);
  renew_key();
  // A peer that was only an informant, or a parent for other streams, offers at once.
  for (auto& [name, stream] : streams_) {
    for (const Peers::Parent& parent : stream->peers().parents) uplinks_.send(parent.name, "", Ping{});
  }
}

void Protocol::follow_topology() {
  for (const auto& [name, parents] : topology_store_.topology().node(topology_store_.name()).parents) {
    if (streams_.contains(name)) continue;
    auto stream =
        std::make_unique<Stream>(name, open_queue_(name), topology_store_, uplinks_, downlinks_, refusals_, clock_);
    const std::lock_guard lock(mutex_);
    streams_[name] = std::move(stream);
  }
  for (auto& [name, stream] : streams_) stream->on_topology_changed();
  tick_streams();
  choose_uplinks();
}

void Protocol::renew_key() {
  if (!topology_store_.renew_key()) return;
  network_.use_key(topology_store_.key());
  uplinks_.review(true);
}

void Protocol::choose_uplinks() {
  const bool dials_children = !topology_store_.topology().node(topology_store_.name()).address;
  std::set<std::string> dialled;
  bool cut_off = false;
  for (const auto& [name, stream] : streams_) {
    for (const Peers::Parent& parent : stream->peers().parents) dialled.insert(parent.name);
    for (const auto& [child, place] : stream->peers().children) {
      if (dials_children && topology_store_.topology().node(child).address) dialled.insert(child);
    }
    cut_off = cut_off || stream->cut_off();
  }
  // An origin's children may have gone over to a new one.
  cut_off = cut_off || (role_ == Role::Origin && !dials_children);
  if (!cut_off) connected_at_ = clock_.now();
  const bool ask_others = clock_.now() >= connected_at_ + kAskOthersAfter;
  std::set<std::string> informants = ask_others ? topology_store_.informants() : std::set<std::string>{};
  if (role_ == Role::Origin)
    std::erase_if(informants, [this](const auto& name) { return downlinks_.has_session(name); });
  uplinks_.want(dialled, informants);
}

Instant Protocol::advance() {
  if (!dismissed_ && clock_.now() >= (is_idle() ? look_at_files_at_ : tick_at_)) tick();
  if (dismissed_) return Instant::max();
  const Tunnels::Closed closed = network_.take_closed();
  for (const RoutingId& routing_id : closed.accepted) downlinks_.on_closed(routing_id);
  for (const LinkId link : closed.dialled) uplinks_.on_closed(link, "it has no address, and has not dialled this node");
  Instant next = uplinks_.advance();
  for (auto& [name, stream] : streams_) next = std::min(next, stream->advance());
  // An idle node does not wake up for a tick. It ticks when its streams wake it for their reports.
  return is_idle() ? next : std::min(next, tick_at_);
}

bool Protocol::is_idle() const {
  return std::ranges::all_of(streams_, [](const auto& entry) { return entry.second->is_idle(); });
}

void Protocol::tick() {
  const Instant now = clock_.now();
  tick_at_ = now + kTickInterval;
  if (now >= look_at_files_at_) {
    look_at_files_at_ = now + kHeartbeat;
    if (topology_store_.consider_dropped_file()) on_adopted();
    if (dismissed_) return;
    renew_key();
    topology_store_.look_for_standby();
    downlinks_.review();
    keep_callers_waiting();
  }
  choose_uplinks();
  tick_streams();
}

void Protocol::tick_streams() {
  for (auto& [name, stream] : streams_) {
    QueueSizeLimit::Others others;
    for (auto& [other_name, other] : streams_) {
      if (other_name != name) others = {others.count + 1, others.bytes + other->queue().lanes().usage().all};
    }
    stream->tick(others);
  }
}

ControlReply Protocol::answer(const ControlRequest& request) {
  ControlReply reply;
  if (request.kind == ControlRequest::Kind::Activate) {
    const TopologyStore::Verdict verdict = topology_store_.consider(request.document);
    if (verdict.adopted) on_adopted();
    reply.error = verdict.refusal;
  } else if (request.kind == ControlRequest::Kind::Status) {
    for (auto& [name, stream] : streams_) {
      if (!stream->carried()) continue;
      stream->refresh_report();
      for (NodeReport& report : stream->board().reports()) reply.reports.push_back(std::move(report));
    }
  } else if (request.kind == ControlRequest::Kind::Holdings) {
    return describe_holdings(request);
  } else if (!handler_) {
    return {.error = fmt::format("{} is not an origin, and only an origin can do this", topology_store_.name())};
  } else {
    try {
      return handler_(request);
    } catch (const Error& failure) {
      return {.error = failure.what()};
    }
  }
  reply.document = topology_store_.document();
  return reply;
}

ControlReply Protocol::describe_holdings(const ControlRequest& request) {
  const NodeSpec* sink = topology_store_.topology().find(request.sink);
  const auto stream = sink == nullptr || sink->parents.empty() ? streams_.end() : streams_.find(sink->stream());
  if (stream == streams_.end())
    return {.error = fmt::format("{} has nothing for {}", topology_store_.name(), request.sink)};
  DiskQueue& queue = stream->second->queue();
  ControlReply reply{.frame = end_of_cover(queue, request.position.frame, {sink_id(request.sink)})};
  try {
    if (const std::optional<Frame> newest = queue.newest(kLiveLane)) reply.event = newest->only_for({}).bytes();
  } catch (const FrameLost& loss) {
    reply.error = loss.what();
  }
  return reply;
}

void Protocol::set_trouble(const std::string& subject, const std::optional<Error>& failure, Severity severity,
                           std::chrono::milliseconds grace) {
  for (auto& [name, stream] : streams_) {
    Troubles& troubles = stream->queue().signals().troubles();
    if (failure) {
      troubles.raise(Trouble::of(Activity::Link, subject, *failure, severity), grace);
    } else {
      troubles.cure(Activity::Link, subject);
    }
  }
}

void Protocol::shut_down() {
  for (auto& [name, stream] : streams_) {
    stream->store_notes();
    stream->queue().signals().wake();
  }
}

}  // namespace fanlog::link
