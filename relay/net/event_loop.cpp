// ZeroMQ's descriptor signals only that a socket's state may have changed, and any call on the socket can swallow the
// signal. So each socket that was signalled or used counts as unsettled, and the loop sleeps only once ZMQ_EVENTS has
// said of every such socket that nothing waits.
#include "relay/net/event_loop.h"

#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <map>
#include <utility>

#include "relay/net/sockets.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/log.h"
#include "support/runtime/clock.h"

namespace fanlog::link {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

// The most that is read from one socket before the other sockets and the children get their turn.
constexpr int kMessagesPerPass = 32;
constexpr std::chrono::milliseconds kRebindInterval{20};
// How long the last messages get to leave at shutdown. Closing at once could reset connections and discard the topology
// document that tells a node of its removal, which that node can no longer ask for.
constexpr std::chrono::milliseconds kLastWordsTime{250};

// Knows whether a socket may have something to read.
class Readiness {
 public:
  Readiness(asio::io_context& io, zmq::socket_t& socket)
      : socket_(socket), descriptor_(io, socket.get(zmq::sockopt::fd)) {}
  ~Readiness() { descriptor_.release(); }

  void unsettle() { flags_->unsettled = true; }
  bool unsettled() const { return flags_->unsettled; }

  // Says whether nothing waits, and then has the loop woken when that may change.
  bool settle() {
    if (flags_->unsettled && is_readable(socket_)) return false;
    flags_->unsettled = false;
    if (std::exchange(flags_->armed, true)) return true;
    descriptor_.async_wait(asio::posix::descriptor_base::wait_read,
                           [flags = flags_](const error_code& /*aborted*/) { *flags = Flags{}; });
    return true;
  }

 private:
  struct Flags {
    bool unsettled = true;
    bool armed = false;
  };

  zmq::socket_t& socket_;
  asio::posix::stream_descriptor descriptor_;
  std::shared_ptr<Flags> flags_ = std::make_shared<Flags>();
};

struct Channel {
  Channel(asio::io_context& io, std::unique_ptr<WatchedSocket> watched)
      : socket(std::move(watched)), data(io, socket->data()), events(io, socket->events()) {}

  bool settle() {
    const bool no_data = data.settle();
    return events.settle() && no_data;
  }

  void send(const RoutingId& routing_id, const Message& message) {
    socket->send(routing_id, message);
    data.unsettle();
  }

  std::unique_ptr<WatchedSocket> socket;
  Readiness data;
  Readiness events;
  bool answered = false;
};

// ZeroMQ binds no host names.
Address resolve(asio::io_context& io, const Address& address) {
  if (address.host == "*") return address;
  error_code failure;
  std::optional<Address> found;
  for (const auto& entry : asio::ip::tcp::resolver(io).resolve(address.host, "", {}, failure)) {
    const asio::ip::address ip = entry.endpoint().address();
    if (!found || ip.is_v4()) found = Address{ip.to_string(), address.port};
    if (ip.is_v4()) break;
  }
  if (!found) throw Error("{}", failure.message());
  return *found;
}

}  // namespace

class EventLoop::State {
 public:
  explicit State(const SecretKey& key) : key_(key) {
    // Without this handler, CURVE would admit any key.
    zap_.set(zmq::sockopt::linger, 0);
    zap_.bind("inproc://zeromq.zap.01");
    signals_.async_wait([this](const error_code& aborted, int /*signal*/) { stopped_ = stopped_ || !aborted; });
  }

  void listen(const Address& address) {
    address_ = resolve(io_, address);
    bind();
  }

  void run(NetworkEvents& events, const std::function<bool()>& finished) {
    while (!stopped_ && !finished()) {
      woken_ = false;
      receive(events);
      Instant next = events.advance();
      next = std::min(next, retire_router_at_);
      if (address_ && !router_) next = std::min(next, try_to_bind());
      if (settle() && failed_dials_.empty() && !finished() && next > real_clock().now()) {
        set_alarm(next);
        io_.run_one();
      }
      io_.poll();
    }
  }

  void close() {
    dialled_.clear();
    router_.reset();
  }

  void wake() {
    if (!woken_.exchange(true)) asio::post(io_, [] {});
  }

  void stop() {
    stopped_ = true;
    asio::post(io_, [] {});
  }

  void dial(LinkId link, const Endpoint& endpoint) {
    try {
      auto socket = WatchedSocket::dial(context_, endpoint, key_, attempts_[endpoint.address.text()]++);
      dialled_[link] = std::make_shared<Channel>(io_, std::move(socket));
    } catch (const Error& failure) {
      failed_dials_[link] = failure.what();
    }
  }

  void hang_up(LinkId link) { dialled_.erase(link); }

  void send_up(LinkId link, const Message& message) {
    const auto found = dialled_.find(link);
    if (found != dialled_.end()) found->second->send("", message);
  }

  void send_down(const RoutingId& routing_id, const Message& message) {
    if (router_) router_->send(routing_id, message);
  }

  void use_key(const SecretKey& key) {
    key_ = key;
    retire_router_at_ = real_clock().now() + kLastWordsTime;
  }

 private:
  void bind() { router_ = std::make_unique<Channel>(io_, WatchedSocket::listen(context_, *address_, key_)); }

  // The old socket frees the port in the background.
  Instant try_to_bind() {
    try {
      bind();
    } catch (const Error& failure) {
      log::debug("cannot listen at {} yet: {}", address_->text(), failure.what());
    }
    return real_clock().now() + kRebindInterval;
  }

  void receive(NetworkEvents& events) {
    if (zap_readiness_.unsettled()) authenticate(events);
    if (router_) receive_accepted(events);
    // The loop is over a copy, because handlers dial and hang up.
    for (const auto& [link, channel] : std::map(dialled_)) receive_dialled(events, link, *channel);
    for (const auto& [link, why] : std::exchange(failed_dials_, {})) events.on_dialled_closed(link, why);
    if (real_clock().now() >= retire_router_at_) {
      retire_router_at_ = Instant::max();
      router_.reset();
      for (const auto& [descriptor, routing_id] : std::exchange(routing_ids_, {}))
        events.on_accepted_closed(routing_id);
    }
  }

  // A request is version, id, domain, address, routing id, mechanism and key. The key becomes the connection's user
  // id, so that each message is judged by the topology of its time.
  void authenticate(NetworkEvents& events) {
    const Parts request = receive_parts(zap_);
    if (request.empty()) return;
    const bool curve = request.size() == 7 && request[5].to_string_view() == "CURVE";
    const bool admitted = curve && events.admits(to_bytes32(request[6].to_string_view()), request[3].to_string());
    const std::string user = admitted ? to_hex(request[6].to_string_view()) : "";
    Parts reply;
    for (const std::string_view part : std::initializer_list<std::string_view>{
             "1.0", request[1].to_string_view(), admitted ? "200" : "400", "", user, ""}) {
      reply.emplace_back(part.data(), part.size());
    }
    send_parts(zap_, std::move(reply));
  }

  void receive_accepted(NetworkEvents& events) {
    for (int i = 0; i < kMessagesPerPass && router_->data.unsettled(); ++i) {
      Parts parts = receive_parts(router_->socket->data());
      if (parts.size() < 2) break;
      const RoutingId routing_id = parts[0].to_string();
      if (const int descriptor = parts[1].get(ZMQ_SRCFD); routing_ids_[descriptor] != routing_id) {
        // A new connection has reused the descriptor, so the end of the previous one must be handled first.
        note_disconnections(events);
        routing_ids_[descriptor] = routing_id;
      }
      std::optional<Message> message;
      try {
        message = decode_parts(parts, 1);
      } catch (const Error& flaw) {
        if (last_flaw_ != flaw.what()) log::warning("cannot read a message from a peer: {}", flaw.what());
        last_flaw_ = flaw.what();
        router_->send(routing_id, {.body = Reset{}});
        continue;
      }
      events.on_accepted_message(routing_id, to_bytes32(from_hex(parts[1].gets("User-Id"))), *message);
    }
    if (router_->events.unsettled()) note_disconnections(events);
  }

  void note_disconnections(NetworkEvents& events) {
    router_->events.unsettle();
    while (const std::optional<SocketEvent> event = router_->socket->next_event()) {
      if (const auto known = routing_ids_.extract(static_cast<int>(event->value)))
        events.on_accepted_closed(known.mapped());
    }
  }

  static void receive_dialled(NetworkEvents& events, LinkId link, Channel& channel) {
    for (int i = 0; channel.data.unsettled() || channel.events.unsettled(); ++i) {
      if (i == kMessagesPerPass) return;
      channel.data.unsettle();
      const Parts parts = receive_parts(channel.socket->data());
      if (parts.empty()) break;
      if (!std::exchange(channel.answered, true)) channel.socket->linger();
      std::optional<Message> message;
      try {
        message = decode_parts(parts, 0);
      } catch (const Error& flaw) {
        return events.on_dialled_closed(link, flaw.what());
      }
      events.on_dialled_message(link, *message);
    }
    if (!channel.events.unsettled()) return;
    if (const auto event = channel.socket->next_event()) events.on_dialled_closed(link, describe(*event));
  }

  bool settle() {
    bool settled = zap_readiness_.settle();
    if (router_) settled = router_->settle() && settled;
    for (const auto& [link, channel] : dialled_) settled = channel->settle() && settled;
    return settled;
  }

  // An alarm that is already set for an earlier time is left alone, as a needless wake-up costs less than setting the
  // timer after every message.
  void set_alarm(Instant when) {
    if (when >= alarm_at_) return;
    alarm_at_ = when;
    alarm_.expires_at(when);
    alarm_.async_wait([this](const error_code& aborted) {
      if (!aborted) alarm_at_ = Instant::max();
    });
  }

  SecretKey key_;
  Instant retire_router_at_ = Instant::max();
  std::optional<Address> address_;

  asio::io_context io_{1};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{io_.get_executor()};
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  asio::steady_timer alarm_{io_};
  Instant alarm_at_ = Instant::max();
  std::atomic<bool> woken_ = false;
  std::atomic<bool> stopped_ = false;

  zmq::context_t context_;
  zmq::socket_t zap_{context_, zmq::socket_type::rep};
  Readiness zap_readiness_{io_, zap_};
  std::unique_ptr<Channel> router_;
  // The key is the connection's descriptor, which is all that a disconnection names.
  std::map<int, RoutingId> routing_ids_;
  std::map<LinkId, std::shared_ptr<Channel>> dialled_;
  std::map<LinkId, std::string> failed_dials_;
  std::map<std::string, unsigned> attempts_;
  std::string last_flaw_;
};

EventLoop::EventLoop(const SecretKey& key) : state_(std::make_unique<State>(key)) {}
EventLoop::~EventLoop() = default;

void EventLoop::listen(const Address& address) {
  try {
    state_->listen(address);
  } catch (const Error& failure) {
    throw Error(Remedy("Stop what uses the port, or set `listen` to an address of this host"),
                "cannot listen at {}: {}", address.text(), failure.what());
  }
}

void EventLoop::run(NetworkEvents& events, const std::function<bool()>& finished) {
  try {
    state_->run(events, finished);
  } catch (...) {
    state_->close();
    throw;
  }
  state_->close();
}

void EventLoop::wake() { state_->wake(); }
void EventLoop::stop() { state_->stop(); }
void EventLoop::dial(LinkId link, const Endpoint& endpoint) { state_->dial(link, endpoint); }
void EventLoop::hang_up(LinkId link) { state_->hang_up(link); }
void EventLoop::send_up(LinkId link, const Message& message) { state_->send_up(link, message); }
void EventLoop::send_down(const RoutingId& routing_id, const Message& message) {
  state_->send_down(routing_id, message);
}
void EventLoop::use_key(const SecretKey& key) { state_->use_key(key); }

}  // namespace fanlog::link
