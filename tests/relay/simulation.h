#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "relay/protocol.h"
#include "tests/queue/frame_maker.h"
#include "tests/queue/memory_disk.h"

namespace fanlog::test {

// The real protocol and queues of a tree of nodes, on one thread, with no socket, disk or clock. Its origin is "hq".
class Simulation : private Clock {
 public:
  Simulation();
  ~Simulation() override;

  // Changes the file, and with `activate` the running topology.
  void add(const std::string& name, Role role, const std::vector<std::string>& parents);
  void move(const std::string& name, const std::vector<std::string>& parents);
  std::string activate();
  link::Body ask(const std::string& name, const ControlRequest& request);

  // A sink starts at frame 0 unless it is `undecided`.
  void start(const std::string& name, bool undecided = false);
  void start_all();
  void stop(const std::string& name);
  void lose_power(const std::string& name, std::mt19937& random);
  // Its connections stay open, but it does nothing.
  void freeze(const std::string& name, bool frozen);
  void cut(const std::string& child, const std::string& parent, bool severed);

  // Appends to the live lane, and lets the origin delete the frames.
  void append(int count, size_t bytes = 100, const std::vector<std::string>& sinks = {});
  // Each step delivers one hop and syncs the queues.
  void run_for(std::chrono::milliseconds time, std::chrono::milliseconds step = std::chrono::milliseconds(20));

  DiskQueue& queue(const std::string& name, const std::string& stream = "hq");
  link::ReportBoard& board(const std::string& name);
  MemoryDisk& disk(const std::string& name) { return disks_[name]; }
  // What `at` knows of `name`. Throws if it knows nothing.
  NodeReport report(const std::string& name, const std::string& at);
  NodeReport report(const std::string& name) { return report(name, name); }
  bool has_all_frames(const std::string& name) { return live.is_held_by(queue(name), 0, {name}); }
  const SecretKey& key(const std::string& name);
  // Sends a message up in the child's session.
  void inject(const std::string& child, const std::string& parent, link::Body body);

 private:
  std::map<std::string, SecretKey> keys_;

 public:
  TopologyFile file{"/fanlog.toml", "/data", "/no/keys"};
  FrameMaker live{key("hq")};
  bool syncing = true;
  // The frames' bytes that were sent to each node.
  std::map<std::string, uint64_t> bytes_sent_to;

 private:
  class Host;

  struct Packet {
    std::string message;
    std::string attachment;
  };

  struct Connection {
    std::string child;
    std::string parent;
    link::LinkId id = 0;
    std::deque<Packet> up;
    std::deque<Packet> down;
    bool closed = false;
  };

  Instant now() const override { return now_; }
  int64_t wall_time() const override { return now_.time_since_epoch().count() / 1000; }
  Host* awake(const std::string& name);
  void deliver(const link::Route& route, Connection& connection);

  Instant now_{std::chrono::hours(1)};
  std::map<std::string, MemoryDisk> disks_;
  std::map<std::string, std::unique_ptr<Host>> hosts_;
  std::map<link::Route, Connection> connections_;
  uint64_t routes_ = 0;
  std::set<std::string> frozen_;
  std::set<std::pair<std::string, std::string>> severed_;
};

}  // namespace fanlog::test
