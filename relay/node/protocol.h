#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "relay/control/proxied_requests.h"
#include "relay/net/downlinks.h"
#include "relay/net/network.h"
#include "relay/net/tunnels.h"
#include "relay/net/uplinks.h"
#include "relay/node/stream.h"
#include "relay/node/topology_store.h"

namespace fanlog::link {

// All that a node does with its links, with no socket, thread or timer of its own: events come in through
// NetworkEvents, and actions go out through Network. Only `stream` may be called from other threads.
class Protocol final : public NetworkEvents {
 public:
  // Called once for each stream. The queue must outlive the protocol.
  using OpenQueue = std::function<DiskQueue&(const std::string& stream)>;
  using RequestHandler = std::function<ControlReply(const ControlRequest&)>;

  Protocol(TopologyStore& topology_store, Network& network, const Clock& clock, OpenQueue open_queue);

  KeyHolder identify(const Bytes32& key, const std::string& address) override;
  void on_accepted_message(const RoutingId& routing_id, const Bytes32& key, const Message& message) override;
  void on_accepted_closed(const RoutingId& routing_id) override;
  void on_dialled_message(LinkId link, const Message& message) override;
  void on_dialled_closed(LinkId link, const std::string& why) override { uplinks_.on_closed(link, why); }
  Instant advance() override;

  // Throws an Error if this node has never carried the stream. The reference lasts as long as the protocol.
  Stream& stream(const std::string& name) const;
  void on_request(RequestHandler handler) { handler_ = std::move(handler); }
  // Whether a topology has removed this node while it ran, or given it another role. It then serves nothing.
  bool dismissed() const { return dismissed_; }
  bool has_new_role() const { return topology_store_.topology().node(topology_store_.name()).role != role_; }
  // Raises, on every stream, a trouble of the links that concerns the whole node, or cures it if there is no `failure`.
  void set_trouble(const std::string& subject, const std::optional<Error>& failure, Severity severity,
                   std::chrono::milliseconds grace);
  // Call it last.
  void shut_down();

 private:
  void on_call(const RoutingId& routing_id, const Bytes32& key, const Message& message);
  void on_answer(LinkId link, const Message& message);
  void on_operator_message(const RoutingId& routing_id, const Message& message);
  void on_proxied_request(const std::string& peer, const ProxiedRequest& proxied,
                          const std::function<void(const ProxiedRequest&)>& send_back);
  const Liveness* liveness_of(const std::string& peer) const;
  void keep_callers_waiting();
  bool turns_children_away() const;
  void on_document(const std::string& peer, const Document& document);
  void on_adopted();
  void follow_topology();
  void renew_key();
  void choose_uplinks();
  bool is_idle() const;
  void tick();
  void tick_streams();
  ControlReply answer(const ControlRequest& request);
  ControlReply describe_holdings(const ControlRequest& request);

  TopologyStore& topology_store_;
  const Role role_;
  Tunnels network_;
  const Clock& clock_;
  const OpenQueue open_queue_;
  RequestHandler handler_;
  RefusalLog refusals_;
  ProxiedRequests proxied_requests_;
  Uplinks uplinks_;
  Downlinks downlinks_;

  // Guards adding to `streams_`, and reading it on other threads.
  mutable std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Stream>> streams_;

  bool dismissed_ = false;
  Instant tick_at_;
  Instant look_at_files_at_;
  // When every stream last had a parent that answered.
  Instant connected_at_;
};

}  // namespace fanlog::link
