#include "tests/harness/proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "support/error.h"
#include "tests/harness/poll.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr size_t kChunkBytes = size_t{64} << 10U;

int open_socket() {
  const int opened = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (opened < 0) throw_errno("cannot open a socket");
  const int on = 1;
  setsockopt(opened, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(opened, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return opened;
}

// `call` is bind or connect.
bool at_loopback(int (*call)(int, const sockaddr*, socklen_t), int socket, uint16_t port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// Gives what a socket has received, some time after it came.
class DelayLine {
 public:
  DelayLine(int socket, Clock::duration delay) : socket_(socket), delay_(delay) {}

  // Like recv, into a buffer whose size never changes.
  ssize_t receive(std::vector<char>& buffer, const std::atomic<bool>& ended) {
    if (delay_ == 0ms) return recv(socket_, buffer.data(), buffer.size(), 0);
    while (!ended && (late_.empty() || Clock::now() < late_.front().first)) {
      pollfd readable{is_closed_ ? -1 : socket_, POLLIN, 0};
      if (poll(&readable, 1, 5) <= 0) continue;
      const ssize_t size = recv(socket_, buffer.data(), buffer.size(), 0);
      is_closed_ = size <= 0;
      late_.emplace_back(Clock::now() + delay_, std::string(buffer.data(), is_closed_ ? 0 : static_cast<size_t>(size)));
    }
    if (ended) return 0;
    const size_t size = late_.front().second.copy(buffer.data(), buffer.size());
    late_.pop_front();
    return static_cast<ssize_t>(size);
  }

 private:
  int socket_;
  Clock::duration delay_;
  std::deque<std::pair<Clock::time_point, std::string>> late_;
  bool is_closed_ = false;
};

}  // namespace

struct Proxy::Connection {
  Connection(int accepted, int dialled) : client(accepted), server(dialled) {}
  ~Connection() {
    end();
    if (up.joinable()) up.join();
    if (down.joinable()) down.join();
    close(client);
    close(server);
  }

  void end() {
    ended = true;
    shutdown(client, SHUT_RDWR);
    shutdown(server, SHUT_RDWR);
  }

  int client;
  int server;
  std::atomic<bool> ended = false;
  std::thread up;
  std::thread down;
};

Proxy::Proxy(uint64_t bytes_per_second, std::chrono::milliseconds delay)
    : rate_(bytes_per_second), delay_(delay), front_(free_port()), back_(free_port()), listener_(open_socket()) {
  if (!at_loopback(bind, listener_, front_) || listen(listener_, SOMAXCONN) != 0) throw_errno("cannot start a proxy");
  acceptor_ = std::thread([this] { accept_clients(); });
}

Proxy::~Proxy() {
  shutdown(listener_, SHUT_RDWR);
  acceptor_.join();
  cut();
  close(listener_);
}

size_t Proxy::cut() {
  const std::lock_guard lock(mutex_);
  connections_.remove_if([](const Connection& connection) { return connection.ended.load(); });
  const size_t open = connections_.size();
  connections_.clear();
  return open;
}

void Proxy::accept_clients() {
  while (true) {
    const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    if (client < 0 && (errno == EINTR || errno == ECONNABORTED)) continue;
    if (client < 0) return;
    const std::lock_guard lock(mutex_);
    connections_.remove_if([](const Connection& connection) { return connection.ended.load(); });
    Connection& connection = connections_.emplace_back(client, open_socket());
    if (!at_loopback(connect, connection.server, back_)) {
      connection.end();
      continue;
    }
    connection.up = std::thread([this, &connection] { pump(connection, connection.client, connection.server); });
    connection.down = std::thread([this, &connection] { pump(connection, connection.server, connection.client); });
  }
}

void Proxy::pump(Connection& connection, int from, int to) {
  // A thin link passes its bytes on a few at a time.
  std::vector<char> chunk(rate_ == 0 ? kChunkBytes : std::clamp<size_t>(rate_ / 10, 1, kChunkBytes));
  DelayLine line(from, delay_);
  Clock::time_point due = Clock::now();
  while (true) {
    const ssize_t size = line.receive(chunk, connection.ended);
    while (silent_ && !connection.ended) std::this_thread::sleep_for(10ms);
    if (size <= 0 || send(to, chunk.data(), static_cast<size_t>(size), MSG_NOSIGNAL) != size) break;
    if (from == connection.server) served_ += static_cast<uint64_t>(size);
    if (rate_ == 0) continue;
    due = std::max(due, Clock::now() - 10ms) + std::chrono::nanoseconds(1s) * size / static_cast<int64_t>(rate_);
    std::this_thread::sleep_until(due);
  }
  connection.end();
}

SilentPort::SilentPort() : port_(free_port()), listener_(open_socket()) {
  if (!at_loopback(bind, listener_, port_) || listen(listener_, SOMAXCONN) != 0) throw_errno("cannot open a port");
}

SilentPort::~SilentPort() {
  for (const int client : clients_) close(client);
  close(listener_);
}

int SilentPort::open_connections() {
  for (pollfd waiting{listener_, POLLIN, 0}; poll(&waiting, 1, 0) > 0;) {
    const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    if (client < 0) throw_errno("cannot accept a connection");
    clients_.push_back(client);
  }
  std::erase_if(clients_, [](int client) {
    std::array<char, 100> ignored{};
    ssize_t size = 0;
    while ((size = recv(client, ignored.data(), ignored.size(), MSG_DONTWAIT)) > 0) continue;
    const bool has_ended = size == 0 || errno != EAGAIN;
    if (has_ended) close(client);
    return has_ended;
  });
  return static_cast<int>(clients_.size());
}

}  // namespace fanlog::test
