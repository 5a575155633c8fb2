#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "relay/net/liveness.h"
#include "relay/net/network.h"
#include "relay/net/round_trips.h"
#include "relay/node/topology_store.h"

namespace fanlog::link {

// The sessions that a node dials. It pings them, ends one after silence, and dials again with back-off.
class Uplinks {
 public:
  // `on_closed` gets the name of each peer whose session has ended.
  Uplinks(TopologyStore& topology_store, Network& network, const Clock& clock,
          std::function<void(const std::string&)> on_closed);

  // Keeps links to exactly these nodes. Informants are nodes that are only asked for a newer topology document, so
  // their silence is no trouble.
  void want(const std::set<std::string>& peers, const std::set<std::string>& informants);
  // Ends the sessions whose address or key no longer holds, or all of them.
  void review(bool end_all);

  // The sender's name, or nothing if the message needs no further handling.
  std::optional<std::string> on_message(LinkId id, const Message& message);
  // Something else has come over the connection, so it is not silent.
  void on_traffic(LinkId id, uint64_t peer_version);
  void on_closed(LinkId id, const std::string& why);
  // Returns when it next has something to do.
  Instant advance();

  bool has_session(const std::string& peer) const { return session(peer) != nullptr; }
  // These two are null unless the peer has a session.
  const Liveness* liveness(const std::string& peer) const;
  const RoundTrips* round_trips(const std::string& peer) const;
  // The revision of the protocol that the peer speaks, or 0 if it has no session.
  uint16_t revision(const std::string& peer) const;
  // A peer that has no session may just be far away. This says until when that would explain it.
  Instant expected_until(const std::string& peer) const;
  void send(const std::string& peer, const std::string& stream, Body body);
  // Sends the document to each peer that has an older one.
  void spread_document();

  // Why the peer does not answer, if it has not for a while.
  std::string trouble(const std::string& peer) const;

 private:
  struct Link {
    bool is_needed = false;
    // It is 0 between attempts.
    LinkId id = 0;
    Endpoint endpoint;
    size_t attempts = 0;
    bool answered = false;
    uint64_t peer_version = 0;
    uint16_t revision = 0;
    Instant dialled_at;
    Liveness liveness;
    RoundTrips round_trips;
    // The round trip as last measured, in whichever session.
    Instant::duration round_trip{};
    // The last attempt met nothing but silence.
    bool timed_out = false;
    Instant expected_until;
    // When the next ping or attempt is due.
    Instant due_at;
    Instant down_since;
    // Why the latest attempt at each endpoint has failed, by its place among them.
    std::map<size_t, std::string> failures;
    size_t endpoint_index = 0;
  };
  using Links = std::map<std::string, Link>;

  Links::iterator find(LinkId id);
  void watch(const std::string& peer, Link& link);
  void dial_informants();
  void dial(const std::string& peer, Link& link);
  void close(const std::string& peer, Link& link, const std::string& why);
  void back_off(Link& link, std::string trouble);
  const Link* session(const std::string& peer) const;
  void transmit(Link& link, const std::string& stream, Body body);
  void update(Link& link);

  TopologyStore& topology_store_;
  Network& network_;
  const Clock& clock_;
  const std::function<void(const std::string&)> on_closed_;
  Links links_;
  std::map<LinkId, std::string> peers_by_id_;
  // How many links had no session at the last `advance`.
  size_t unanswered_ = 0;
  LinkId last_id_;
};

}  // namespace fanlog::link
