#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "relay/net/bundles.h"
#include "relay/node/protocol.h"
#include "tests/simulation/fakes/memory_disk.h"

namespace fanlog::test {

// The real protocol and queues of a tree of nodes, on one thread, with no socket, disk or clock. Its origin is "hq".
// What a node throws comes out of the call that ran it.
class Cluster : public Clock {
 public:
  // How a node's peers learn that it has gone.
  enum class Exit { Closing, Silent };

  // What a link is like in each direction. A message arrives whole, once its last byte has.
  struct Shape {
    // With 0 there is no limit.
    uint64_t bytes_per_second = 0;
    // One way. A handshake takes five round trips.
    Instant::duration delay{};
  };

  Cluster();
  ~Cluster() override;

  // These change the file, and `activate` the running topology. It returns the document.
  void add(const std::string& name, Role role, const std::vector<std::string>& parents);
  void move(const std::string& name, const std::vector<std::string>& parents);
  std::string activate();
  link::Body ask(const std::string& name, const ControlRequest& request);

  void start(const std::string& name);
  void stop(const std::string& name, Exit exit = Exit::Closing);
  bool is_up(const std::string& name) const { return hosts_.contains(name); }
  std::vector<std::string> running() const;
  // Hands the node the messages that have reached it.
  void deliver(const std::string& name);
  // Has the node do what is due, but for syncing and deleting.
  void advance(const std::string& name);
  void pass(Instant::duration time) { now_ += time; }

  // Breaks the connections between two nodes. What is under way is lost.
  void reset(const std::string& one, const std::string& other);
  // Breaks them too, and refuses new ones while they are `severed`.
  void cut(const std::string& one, const std::string& other, bool severed);
  // Holds back all that one node sends to another, and neither is told.
  void stall(const std::string& from, const std::string& to, bool stalled);
  // Holds for what the two nodes send each other from now on, on top of `latency`. Each connection has the whole rate.
  void shape(const std::string& one, const std::string& other, const Shape& shape) { shapes_[{one, other}] = shape; }
  // Sends a message up in the child's session.
  void inject(const std::string& child, const std::string& parent, link::Body body);

  link::Protocol& protocol(const std::string& name);
  std::map<std::string, DiskQueue>& queues(const std::string& name);
  DiskQueue& queue(const std::string& name, const std::string& stream = "hq") {
    return protocol(name).stream(stream).queue();
  }
  // Only if the cluster `runs_threads`.
  Node& node(const std::string& name);
  MemoryDisk& disk(const std::string& name) { return disks_[name]; }
  static const SecretKey& key(const std::string& name);

  Instant now() const override { return now_; }
  int64_t wall_time() const override { return now_.time_since_epoch().count() / 1000; }

  TopologyFile file{"/fanlog.toml", "/data", "/no/keys"};
  DiskQueue::Options options{.segment_bytes = 4000, .cache_bytes = 5000, .zeros_ahead = 500};
  // Whether each node is a whole Node, whose threads sync and tidy its queues. The Runtime then has to be a simulated
  // one.
  bool runs_threads = false;
  // Asked for each message. A connection keeps its order whatever this says.
  std::function<Instant::duration()> latency = [] { return Instant::duration(1); };
  std::function<void(const std::string& from, const std::string& to, const link::Message&)> on_send;
  // What has gone from the first node to the second, with the overhead of each message.
  std::map<std::pair<std::string, std::string>, uint64_t> wire_bytes;

 private:
  class Host;

  // With no message, it tells that the connection is closed.
  struct Packet {
    Instant due;
    std::string message;
    std::string attachment;
    // How long before `due` its first byte arrives.
    Instant::duration length{};
  };

  struct End {
    std::string node;
    bool open = true;
    std::deque<Packet> inbox;
    // It is set when the end first sends or receives.
    std::optional<link::Bundler> bundler;
    // When the link has taken all that this end has sent.
    Instant busy_until;
    Instant last_arrival;
  };

  struct Connection {
    End dialler;
    End acceptor;
    link::LinkId id = 0;
    bool accepted = false;
    Instant shakes_hands_until;
  };

  Shape shape_between(const End& one, const End& other) const;
  link::Bundler& bundler_of(End& from, End& to);
  void send(End& from, End& to, const link::Message& message);
  void transmit(End& from, End& to, const std::string& bytes, std::string_view attachment);
  void flush(const std::string& name);
  link::Traffic traffic(const End& end, const End& other) const;
  void close(End& end, End& other);
  // Nothing if no packet has arrived.
  std::optional<Packet> receive(End& end, const End& other);
  void deliver_to_dialler(Connection& connection);
  void deliver_to_acceptor(const link::RoutingId& routing_id, Connection& connection);

  Instant now_{std::chrono::hours(1)};
  std::map<std::string, MemoryDisk> disks_;
  std::map<link::RoutingId, Connection> connections_;
  uint64_t routing_ids_ = 0;
  std::map<std::set<std::string>, Shape> shapes_;
  std::set<std::set<std::string>> severed_;
  std::set<std::pair<std::string, std::string>> stalled_;
  std::map<std::string, std::unique_ptr<Host>> hosts_;
};

}  // namespace fanlog::test
