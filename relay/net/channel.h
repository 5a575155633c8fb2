#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <memory>
#include <utility>

#include "relay/net/sockets.h"

// ZeroMQ's descriptor signals only that a socket's state may have changed, and any call on the socket can swallow the
// signal. So each socket that was signalled or used counts as unsettled, and the loop sleeps only once ZMQ_EVENTS has
// said of every such socket that nothing waits.
//
// A heavy header, for the parts of the event loop only.
namespace fanlog::link {

// The most that is read from one socket before the other sockets and the children get their turn.
constexpr int kMessagesPerPass = 32;

// Knows whether a socket may have something to read.
class Readiness {
 public:
  Readiness(boost::asio::io_context& io, zmq::socket_t& socket)
      : socket_(socket), descriptor_(io, socket.get(zmq::sockopt::fd)) {}
  ~Readiness() { descriptor_.release(); }

  void unsettle() { flags_->unsettled = true; }
  bool unsettled() const { return flags_->unsettled; }

  // Says whether nothing waits, and then has the loop woken when that may change.
  bool settle() {
    if (flags_->unsettled && is_readable(socket_)) return false;
    flags_->unsettled = false;
    if (std::exchange(flags_->armed, true)) return true;
    descriptor_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                           [flags = flags_](const boost::system::error_code& /*aborted*/) { *flags = Flags{}; });
    return true;
  }

 private:
  struct Flags {
    bool unsettled = true;
    bool armed = false;
  };

  zmq::socket_t& socket_;
  boost::asio::posix::stream_descriptor descriptor_;
  std::shared_ptr<Flags> flags_ = std::make_shared<Flags>();
};

// A WatchedSocket in the event loop.
struct Channel {
  Channel(boost::asio::io_context& io, std::unique_ptr<WatchedSocket> watched)
      : socket(std::move(watched)), data(io, socket->data()), events(io, socket->events()) {}

  bool unsettled() const { return data.unsettled() || events.unsettled(); }
  bool settle() {
    const bool no_data = data.settle();
    return events.settle() && no_data;
  }

  void send(const RoutingId& routing_id, const std::string& bytes, const Chunk* chunk) {
    socket->send(routing_id, bytes, chunk);
    data.unsettle();
  }

  std::unique_ptr<WatchedSocket> socket;
  Readiness data;
  Readiness events;
};

}  // namespace fanlog::link
