#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "relay/net/channel.h"
#include "relay/net/resolver.h"

namespace fanlog::link {

// The connections that the event loop dials.
class Dialler {
 public:
  // The references must outlive it.
  Dialler(boost::asio::io_context& io, zmq::context_t& context, Resolver& resolver)
      : io_(io), context_(context), resolver_(resolver) {}

  void dial(LinkId link, const Endpoint& endpoint, const SecretKey& key);
  // Tells, at the next `receive`, that the link could not be dialled.
  void refuse(LinkId link, std::string why) { failures_[link] = std::move(why); }
  void hang_up(LinkId link);
  void hang_up_all();
  void send(LinkId link, const Message& message);
  Traffic traffic(LinkId link) const;
  size_t connections() const { return connections_.size() + unresolved_.size(); }

  void receive(NetworkEvents& events);
  // Sends what is gathered, and says whether nothing waits to be read.
  bool settle();

 private:
  // A dial that waits for its name.
  struct Unresolved {
    Endpoint endpoint;
    SecretKey key;
    Instant asked_at;
    std::vector<Message> messages;
  };

  struct Connection {
    Connection(boost::asio::io_context& io, std::unique_ptr<WatchedSocket> socket, std::string dialled);

    Channel channel;
    Bundler bundler;
    // The address as the topology gives it.
    std::string address;
    bool answered = false;
  };

  void connect_resolved();
  void connect(LinkId link, const Unresolved& dial, const Resolver::Answer& answer);
  static void receive(NetworkEvents& events, LinkId link, Connection& connection);

  boost::asio::io_context& io_;
  zmq::context_t& context_;
  Resolver& resolver_;
  std::map<LinkId, Unresolved> unresolved_;
  std::map<LinkId, std::shared_ptr<Connection>> connections_;
  std::map<LinkId, std::string> failures_;
  // How often each address has not answered. The numeric addresses of a name are tried in turn.
  std::map<std::string, size_t> misses_;
};

}  // namespace fanlog::link
