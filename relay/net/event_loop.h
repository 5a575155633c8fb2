#pragma once

#include <functional>
#include <memory>

#include "relay/net/network.h"

namespace fanlog::link {

// The real network: ZeroMQ sockets, driven from Asio. Any thread may call `wake` and `stop`, and only the one that
// calls `run` may call the rest.
class EventLoop final : public Network {
 public:
  // From here on, SIGTERM and SIGINT end `run`.
  explicit EventLoop(const SecretKey& key);
  ~EventLoop() override;

  // Throws an Error with the remedy.
  void listen(const Address& address);

  // Hands events to `events` until `stop`, a signal or `finished`. It closes the sockets, also when `events` throws.
  void run(NetworkEvents& events, const std::function<bool()>& finished);
  // Has `advance` called soon.
  void wake();
  void stop();

  void dial(LinkId link, const Endpoint& endpoint) override;
  void hang_up(LinkId link) override;
  void send_up(LinkId link, const Message& message) override;
  void send_down(const RoutingId& routing_id, const Message& message) override;
  void use_key(const SecretKey& key) override;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fanlog::link
