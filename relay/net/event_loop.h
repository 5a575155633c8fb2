#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "relay/net/network.h"
#include "support/error.h"

namespace fanlog::link {

// The real network: ZeroMQ sockets, driven from Asio. Any thread may call `wake` and `stop`, and only the one that
// calls `run` may call the rest.
class EventLoop final : public Network {
 public:
  enum class FormerAddresses { Stay, Close };

  // From here on, SIGTERM and SIGINT end `run`. It raises the limit of open files.
  explicit EventLoop(const SecretKey& key);
  ~EventLoop() override;

  // Throws an Error with the remedy.
  void listen(const Address& address);
  // Has `run` bind the first of `choices` that it can, and keep trying. Former addresses close only after a while.
  void listen_soon(const std::vector<Address>& choices, FormerAddresses former);
  // Why that has not worked so far.
  std::optional<Error> listening_failure() const;
  // Says so if links were lately turned away for lack of files.
  std::optional<Error> shortage_of_files() const;

  // Hands events to `events` until `stop`, a signal or `finished`. It closes the sockets, also when `events` throws.
  void run(NetworkEvents& events, const std::function<bool()>& finished);
  // Has `advance` called soon.
  void wake();
  void stop();

  void dial(LinkId link, const Endpoint& endpoint) override;
  void hang_up(LinkId link) override;
  void send_up(LinkId link, const Message& message) override;
  void send_down(const RoutingId& routing_id, const Message& message) override;
  Traffic dialled_traffic(LinkId link) override;
  Traffic accepted_traffic(const RoutingId& routing_id) override;
  void use_key(const SecretKey& key) override;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fanlog::link
