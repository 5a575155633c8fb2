#include "relay/protocol.h"

#include <algorithm>

#include "support/error.h"
#include "support/log.h"
#include "topology/keys.h"

namespace fanlog::link {
namespace {

// For acknowledging, deleting and noticing silence. No frame waits for it.
constexpr std::chrono::milliseconds kTickInterval{200};
constexpr std::chrono::seconds kAskOthersAfter{1};
constexpr std::chrono::minutes kWarningInterval{1};
constexpr size_t kWarningsPerInterval = 20;

}  // namespace

Protocol::Protocol(Governor& governor, Network& network, const Clock& clock, OpenQueue open_queue)
    : governor_(governor),
      network_(network),
      clock_(clock),
      open_queue_(std::move(open_queue)),
      uplinks_(governor, network, clock,
               [this](const std::string& parent) {
                 for (auto& [name, stream] : streams_) stream->on_parent_closed(parent);
               }),
      downlinks_(governor, network, clock,
                 [this](const std::string& child) {
                   for (auto& [name, stream] : streams_) stream->on_child_closed(child);
                 }),
      connected_at_(clock.now()) {
  follow_topology();
}

Stream& Protocol::stream(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = streams_.find(name);
  if (found == streams_.end()) throw Error("{} does not carry the stream {}", governor_.name(), name);
  return *found->second;
}

bool Protocol::admits(const Bytes32& key, const std::string& address) {
  if (governor_.identify(key) != nullptr) return true;
  warn_once(
      fmt::format("refused a key from {} that is not in the topology; for a new node, run `fanlog activate`", address));
  return false;
}

void Protocol::on_accepted_message(const Route& route, const Bytes32& key, const Message& message) {
  const auto reply = [&](Body body) {
    network_.send_down(route, {message.session, governor_.version(), "", std::move(body)});
  };
  const std::string* owner = governor_.identify(key);
  if (owner == nullptr || dismissed_) return reply(Reset{});
  const std::string peer = *owner;
  if (const auto* request = std::get_if<ControlRequest>(&message.body)) {
    if (peer == kOperator) return reply(answer(*request));
    warn_once(fmt::format("refused a command from {}, which is not the operator", peer));
    return reply(ControlReply{.error = "only the operator's key may control a node; use operator.key"});
  }
  if (peer == kOperator || !downlinks_.on_message(peer, route, key, message)) return;

  if (const auto* document = std::get_if<Document>(&message.body)) on_document(peer, *document);
  for (auto& [name, stream] : streams_) {
    // Whatever concerns the whole session is answered with an offer for each stream.
    if (message.stream.empty()) stream->on_child_message(peer, Ping{});
    if (message.stream == name) stream->on_child_message(peer, message.body);
  }
}

void Protocol::on_dialled_message(LinkId link, const Message& message) {
  const std::optional<std::string> peer = uplinks_.on_message(link, message);
  if (!peer || dismissed_) return;
  if (const auto* document = std::get_if<Document>(&message.body)) return on_document(*peer, *document);
  const auto found = streams_.find(message.stream);
  if (found != streams_.end()) found->second->on_parent_message(*peer, message.body);
}

void Protocol::on_document(const std::string& peer, const Document& document) {
  const uint64_t version = governor_.version();
  const Governor::Verdict verdict = governor_.consider(document.bytes);
  if (verdict.adopted) on_adopted();
  if (!verdict.refusal.empty()) {
    warn_once(fmt::format("staying with topology {} despite {}: {}", version, peer, verdict.refusal));
  }
}

// The document goes out first: also to the nodes that it removes, and ahead of every frame that depends on it.
void Protocol::on_adopted() {
  downlinks_.spread_document();
  uplinks_.spread_document();
  dismissed_ = governor_.removed();
  if (dismissed_) return;
  downlinks_.review();
  follow_topology();
  uplinks_.review(false);
  renew_key();
  // A peer that was only an informant, or a parent for other streams, offers at once.
  for (auto& [name, stream] : streams_) {
    for (const Family::Parent& parent : stream->family().parents) uplinks_.send(parent.name, "", Ping{});
  }
}

void Protocol::follow_topology() {
  for (const auto& [name, parents] : governor_.topology().node(governor_.name()).parents) {
    if (streams_.contains(name)) continue;
    auto stream = std::make_unique<Stream>(name, open_queue_(name), governor_, uplinks_, downlinks_, clock_);
    const std::lock_guard lock(mutex_);
    streams_[name] = std::move(stream);
  }
  for (auto& [name, stream] : streams_) stream->on_topology_changed();
  choose_uplinks();
}

void Protocol::renew_key() {
  if (!governor_.renew_key()) return;
  network_.use_key(governor_.key());
  uplinks_.review(true);
}

void Protocol::choose_uplinks() {
  std::set<std::string> parents;
  bool cut_off = false;
  for (const auto& [name, stream] : streams_) {
    for (const Family::Parent& parent : stream->family().parents) parents.insert(parent.name);
    cut_off = cut_off || stream->cut_off();
  }
  if (!cut_off) connected_at_ = clock_.now();
  const bool ask_others = clock_.now() >= connected_at_ + kAskOthersAfter;
  uplinks_.want(parents, ask_others ? governor_.informants() : std::set<std::string>{});
}

Instant Protocol::advance() {
  if (!dismissed_ && clock_.now() >= tick_at_) tick();
  if (dismissed_) return Instant::max();
  Instant next = std::min(tick_at_, uplinks_.advance());
  for (auto& [name, stream] : streams_) next = std::min(next, stream->advance());
  return next;
}

void Protocol::tick() {
  const Instant now = clock_.now();
  tick_at_ = now + kTickInterval;
  if (now >= look_at_files_at_) {
    look_at_files_at_ = now + kHeartbeat;
    if (governor_.consider_dropped_file()) on_adopted();
    if (dismissed_) return;
    renew_key();
    downlinks_.review();
  }
  choose_uplinks();
  for (auto& [name, stream] : streams_) stream->tick();
}

ControlReply Protocol::answer(const ControlRequest& request) {
  ControlReply reply;
  if (request.kind == ControlRequest::Kind::Activate) {
    const Governor::Verdict verdict = governor_.consider(request.document);
    if (verdict.adopted) on_adopted();
    reply.error = verdict.refusal;
  } else if (request.kind == ControlRequest::Kind::Status) {
    for (auto& [name, stream] : streams_) {
      if (!stream->carried()) continue;
      stream->refresh_report();
      for (NodeReport& report : stream->board().reports()) reply.reports.push_back(std::move(report));
    }
  } else if (!handler_) {
    return {.error = fmt::format("{} is not an origin, and only an origin can do this", governor_.name())};
  } else {
    try {
      return handler_(request);
    } catch (const Error& failure) {
      return {.error = failure.what()};
    }
  }
  reply.document = governor_.document();
  return reply;
}

void Protocol::shut_down() {
  for (auto& [name, stream] : streams_) {
    stream->store_cursors();
    stream->queue().wake();
  }
}

void Protocol::warn_once(const std::string& line) {
  if (clock_.now() >= forget_warnings_at_) {
    forget_warnings_at_ = clock_.now() + kWarningInterval;
    recent_warnings_.clear();
  }
  if (recent_warnings_.size() < kWarningsPerInterval && recent_warnings_.insert(line).second) log::warning("{}", line);
}

}  // namespace fanlog::link
