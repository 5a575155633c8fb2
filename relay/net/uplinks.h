#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "relay/net/network.h"
#include "relay/node/topology_store.h"

namespace fanlog::link {

// The sessions that a node dials. It pings them, ends one after silence, and dials again with back-off.
class Uplinks {
 public:
  // `on_closed` gets the name of each peer whose session has ended.
  Uplinks(TopologyStore& topology_store, Network& network, const Clock& clock,
          std::function<void(const std::string&)> on_closed);

  // Keeps links to exactly these nodes. Informants are nodes that are only asked for a newer topology document, so
  // their silence is not logged.
  void want(const std::set<std::string>& peers, const std::set<std::string>& informants);
  // Ends the sessions whose address or key no longer holds, or all of them.
  void review(bool end_all);

  // The sender's name, or nothing if the message needs no further handling.
  std::optional<std::string> on_message(LinkId id, const Message& message);
  void on_closed(LinkId id, const std::string& why);
  // Returns when it next has something to do.
  Instant advance();

  bool has_session(const std::string& peer) const;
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
    Instant heard_at;
    // When the next ping or attempt is due.
    Instant due_at;
    Instant down_since;
    std::string trouble;
    bool trouble_logged = false;
  };
  using Links = std::map<std::string, Link>;

  Links::iterator find(LinkId id);
  void dial(const std::string& peer, Link& link);
  void close(const std::string& peer, Link& link, const std::string& why);
  void back_off(Link& link, std::string trouble);
  void transmit(const Link& link, const std::string& stream, Body body);
  void update(Link& link);

  TopologyStore& topology_store_;
  Network& network_;
  const Clock& clock_;
  const std::function<void(const std::string&)> on_closed_;
  Links links_;
  LinkId last_id_;
};

}  // namespace fanlog::link
