#include "relay/net/event_loop.h"

#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <list>
#include <utility>

#include "relay/net/dialler.h"
#include "relay/net/listener.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/log.h"
#include "support/open_files.h"
#include "support/runtime/clock.h"
#include "support/text/text.h"

namespace fanlog::link {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr std::chrono::milliseconds kShortestRebindPause{20};
constexpr std::chrono::seconds kLongestRebindPause{1};
// How long the last messages get to leave at shutdown. Closing at once could reset connections and discard the topology
// document that tells a node of its removal, which that node can no longer ask for.
constexpr std::chrono::milliseconds kLastWordsTime{250};
// How long a former address stays open, so that children on slow links still get the document with the new one.
constexpr std::chrono::seconds kLifeOfFormerAddress{30};

// A dialled connection takes three ZeroMQ sockets, each with a descriptor, and one for TCP.
constexpr uint64_t kFilesOfDialled = 4;
constexpr uint64_t kFewDials = 4;
constexpr int kMostSockets = 32768;
// Links leave this many files to the queue and the database, as a node that cannot open those stops.
constexpr uint64_t kFilesForOtherWork = 256;
constexpr std::chrono::seconds kMemoryOfShortage{15};

constexpr std::string_view kRemedyForPort = "Stop what uses the port, or set `listen` to an address of this host";

// One address that the node listens at, or is to.
struct Port {
  // The first of these that can be bound is.
  std::vector<Address> choices;
  // Null until that has worked.
  std::unique_ptr<Listener> listener;
  Address bound;
  std::string failure;
  Instant wanted_since;
  Instant bind_at;
  // The listener is closed at the first of these, and opened anew with the present key unless that is `close_at`.
  Instant close_at = Instant::max();
  Instant reopen_at = Instant::max();
};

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
    Port port{.choices = {address}};
    bind(port, address, Resolver::look_up(address.host));
    ports_.push_back(std::move(port));
  }

  void listen_soon(const std::vector<Address>& choices, FormerAddresses former) {
    const Instant now = real_clock().now();
    bool is_there = false;
    for (Port& port : ports_) {
      const auto clashes = [&](const Address& choice) {
        return choice.port == port.bound.port && (choice.host == "*" || port.bound.host == "*");
      };
      const bool has_clash = std::any_of(choices.begin(), choices.end(), clashes);
      if (port.choices == choices || std::count(choices.begin(), choices.end(), port.bound) != 0 ||
          (has_clash && former == FormerAddresses::Stay)) {
        is_there = true;
        port.close_at = Instant::max();
      } else if (former == FormerAddresses::Close) {
        const bool goes_soon = has_clash || !port.listener;
        port.close_at = std::min(port.close_at, goes_soon ? now + kLastWordsTime : now + kLifeOfFormerAddress);
      }
    }
    if (!is_there && !choices.empty()) ports_.push_back({.choices = choices, .wanted_since = now, .bind_at = now});
  }

  std::string listening_failure() const {
    for (const Port& port : ports_) {
      if (!port.failure.empty() && port.close_at == Instant::max()) return port.failure;
    }
    return {};
  }

  std::optional<Error> shortage_of_files() const {
    if (real_clock().now() >= short_of_files_until_) return std::nullopt;
    return Error(
        Remedy("Raise the hard limit to {}, with LimitNOFILE in systemd or with `ulimit -Hn`, and restart the node",
               kPlentyOfFiles),
        "turns links away, as it may open only {} files", most_files_);
  }

  void run(NetworkEvents& events, const std::function<bool()>& finished) {
    while (!stopped_ && !finished()) {
      woken_ = false;
      receive(events);
      Instant next = tend_ports(events);
      next = std::min(next, events.advance());
      if (settle() && !finished() && next > real_clock().now()) {
        set_alarm(next);
        io_.run_one();
      }
      io_.poll();
    }
  }

  void close() {
    dialler_.hang_up_all();
    ports_.clear();
  }

  void wake() {
    if (!woken_.exchange(true)) asio::post(io_, [] {});
  }

  void stop() {
    stopped_ = true;
    asio::post(io_, [] {});
  }

  void dial(LinkId link, const Endpoint& endpoint) {
    if (has_files_for_one_more(true)) return dialler_.dial(link, endpoint, key_);
    dialler_.refuse(link, fmt::format("this node may open only {} files", most_files_));
  }

  Dialler& dialler() { return dialler_; }

  // Null if the connection has ended.
  Listener* listener_of(const RoutingId& routing_id) const {
    for (const Port& port : ports_) {
      if (port.listener && port.listener->has(routing_id)) return port.listener.get();
    }
    return nullptr;
  }

  void use_key(const SecretKey& key) {
    key_ = key;
    for (Port& port : ports_) port.reopen_at = real_clock().now() + kLastWordsTime;
  }

 private:
  void bind(Port& port, const Address& address, const Resolver::Answer& answer) {
    if (answer.hosts.empty()) throw Error("{}", answer.failure);
    port.listener = std::make_unique<Listener>(io_, context_, Address{answer.hosts.front(), address.port}, key_);
    port.bound = address;
  }

  // It is tried again and again, also because a closed socket frees its port in the background.
  void try_to_bind(Port& port) {
    std::vector<std::string> failures;
    for (const Address& address : port.choices) {
      const std::optional<Resolver::Answer> answer = resolver_.poll(address.host, port.bind_at);
      if (!answer) continue;
      try {
        bind(port, address, *answer);
        log::info("listening at {}", address.text());
        return port.failure.clear();
      } catch (const Error& failure) {
        failures.push_back(fmt::format("cannot listen at {}: {}", address.text(), failure.what()));
      }
    }
    if (failures.size() < port.choices.size()) return;
    const Instant now = real_clock().now();
    port.failure = join(failures, "; ");
    port.bind_at =
        now + std::clamp<Instant::duration>((now - port.wanted_since) / 4, kShortestRebindPause, kLongestRebindPause);
  }

  // Returns when it next has something to do.
  Instant tend_ports(NetworkEvents& events) {
    const Instant now = real_clock().now();
    Instant next = Instant::max();
    for (Port& port : ports_) {
      if (now >= std::min(port.close_at, port.reopen_at)) {
        if (port.listener) port.listener->announce_end(events);
        port.listener.reset();
        port.reopen_at = Instant::max();
        port.wanted_since = port.bind_at = now;
      }
      if (now >= port.close_at) continue;
      if (!port.listener && now >= port.bind_at) try_to_bind(port);
      next = std::min({next, port.close_at, port.reopen_at});
      // The resolver wakes the loop if a name is awaited.
      if (!port.listener && port.bind_at > now) next = std::min(next, port.bind_at);
    }
    ports_.remove_if([&](const Port& port) { return now >= port.close_at; });
    return next;
  }

  // Whether there are files for one more connection, which is dialled or else accepted.
  bool has_files_for_one_more(bool is_dialled) {
    const uint64_t for_links = most_files_ - std::min(kFilesForOtherWork, most_files_ / 2);
    const uint64_t dialled = dialler_.connections() + (is_dialled ? 1 : 0);
    uint64_t wanted = kFilesOfDialled * dialled + (is_dialled ? 0 : 1);
    for (const Port& port : ports_) wanted += port.listener ? port.listener->connections() : 0;
    bool fits = wanted <= for_links;
    // The nodes that an origin asks for news must not crowd its children out, nor a relay's children its parents.
    if (is_dialled && !ports_.empty())
      fits = (fits && kFilesOfDialled * dialled <= for_links / 2) || dialled <= kFewDials;
    if (!fits) short_of_files_until_ = real_clock().now() + kMemoryOfShortage;
    return fits;
  }

  void receive(NetworkEvents& events) {
    for (int i = 0; i < kMessagesPerPass && zap_readiness_.unsettled() && authenticate(events); ++i) continue;
    for (const Port& port : ports_) {
      if (port.listener) port.listener->receive(events);
    }
    dialler_.receive(events);
  }

  // Answers a request if one waits. A request is version, id, domain, address, routing id, mechanism and key. The key
  // becomes the connection's user id, so that each message is judged by the topology of its time.
  bool authenticate(NetworkEvents& events) {
    const Parts request = receive_parts(zap_);
    if (request.empty()) return false;
    const bool curve = request.size() == 7 && request[5].to_string_view() == "CURVE";
    const KeyHolder holder =
        curve ? events.identify(to_bytes32(request[6].to_string_view()), request[3].to_string()) : KeyHolder::Stranger;
    int status = kZapAdmitted;
    if (holder == KeyHolder::Stranger) status = kZapUnknownKey;
    // The operator always gets in, if only to learn of the shortage.
    if (holder == KeyHolder::Node && !has_files_for_one_more(false)) status = kZapNoRoom;
    const std::string code = std::to_string(status);
    const std::string user = status == kZapAdmitted ? to_hex(request[6].to_string_view()) : "";
    Parts reply;
    for (const std::string_view part :
         std::initializer_list<std::string_view>{"1.0", request[1].to_string_view(), code, "", user, ""}) {
      reply.emplace_back(part.data(), part.size());
    }
    send_parts(zap_, std::move(reply));
    return true;
  }

  bool settle() {
    bool settled = zap_readiness_.settle();
    for (const Port& port : ports_) {
      if (port.listener) settled = port.listener->settle() && settled;
    }
    return dialler_.settle() && settled;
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
  const uint64_t most_files_ = raise_limit_of_open_files();
  Instant short_of_files_until_;

  asio::io_context io_{1};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{io_.get_executor()};
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  asio::steady_timer alarm_{io_};
  Instant alarm_at_ = Instant::max();
  std::atomic<bool> woken_ = false;
  std::atomic<bool> stopped_ = false;
  Resolver resolver_{[this] { wake(); }};

  zmq::context_t context_{1, kMostSockets};
  zmq::socket_t zap_{context_, zmq::socket_type::rep};
  Readiness zap_readiness_{io_, zap_};
  std::list<Port> ports_;
  Dialler dialler_{io_, context_, resolver_};
};

EventLoop::EventLoop(const SecretKey& key) : state_(std::make_unique<State>(key)) {}
EventLoop::~EventLoop() = default;

void EventLoop::listen(const Address& address) {
  try {
    state_->listen(address);
  } catch (const Error& failure) {
    throw Error(Remedy("{}", kRemedyForPort), "cannot listen at {}: {}", address.text(), failure.what());
  }
}

void EventLoop::listen_soon(const std::vector<Address>& choices, FormerAddresses former) {
  state_->listen_soon(choices, former);
}

std::optional<Error> EventLoop::listening_failure() const {
  const std::string failure = state_->listening_failure();
  if (failure.empty()) return std::nullopt;
  return Error(Remedy("{}", kRemedyForPort), "{}", failure);
}

std::optional<Error> EventLoop::shortage_of_files() const { return state_->shortage_of_files(); }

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
void EventLoop::hang_up(LinkId link) { state_->dialler().hang_up(link); }
void EventLoop::send_up(LinkId link, const Message& message) { state_->dialler().send(link, message); }
Traffic EventLoop::dialled_traffic(LinkId link) { return state_->dialler().traffic(link); }
void EventLoop::use_key(const SecretKey& key) { state_->use_key(key); }

void EventLoop::send_down(const RoutingId& routing_id, const Message& message) {
  if (Listener* listener = state_->listener_of(routing_id)) listener->send(routing_id, message);
}

Traffic EventLoop::accepted_traffic(const RoutingId& routing_id) {
  const Listener* listener = state_->listener_of(routing_id);
  return listener != nullptr ? listener->traffic(routing_id) : Traffic{};
}

}  // namespace fanlog::link
