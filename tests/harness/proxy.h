#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

namespace fanlog::test {

// A link that a test can cut: it forwards connections from one loopback port to another. For any thread.
class Proxy {
 public:
  // With a rate, each connection carries at most that many bytes a second in each direction, and with a delay
  // each byte takes that much longer.
  explicit Proxy(uint64_t bytes_per_second = 0, std::chrono::milliseconds delay = {});
  ~Proxy();
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;

  // Clients dial the front, and the server is to listen on the back.
  uint16_t front() const { return front_; }
  uint16_t back() const { return back_; }

  // Ends every connection, and returns how many there were. New ones are taken at once.
  size_t cut();
  // While it is silent, connections stay open and nothing passes.
  void set_silent(bool silent) { silent_ = silent; }
  // What has gone from the server to its clients.
  uint64_t bytes_served() const { return served_; }

 private:
  struct Connection;

  void accept_clients();
  void pump(Connection& connection, int from, int to);

  uint64_t rate_;
  std::chrono::milliseconds delay_;
  uint16_t front_;
  uint16_t back_;
  int listener_;
  std::atomic<bool> silent_ = false;
  std::atomic<uint64_t> served_ = 0;
  std::mutex mutex_;
  std::list<Connection> connections_;
  std::thread acceptor_;
};

// A loopback port whose connections open, and never hear a byte.
class SilentPort {
 public:
  SilentPort();
  ~SilentPort();
  SilentPort(const SilentPort&) = delete;
  SilentPort& operator=(const SilentPort&) = delete;

  uint16_t port() const { return port_; }
  // How many are open at this moment.
  int open_connections();

 private:
  uint16_t port_;
  int listener_;
  std::vector<int> clients_;
};

}  // namespace fanlog::test
