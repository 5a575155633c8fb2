#include "tests/harness/proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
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

Proxy::Proxy(uint64_t bytes_per_second)
    : rate_(bytes_per_second), front_(free_port()), back_(free_port()), listener_(open_socket()) {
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
  std::vector<char> chunk(kChunkBytes);
  Clock::time_point due = Clock::now();
  while (true) {
    const ssize_t size = recv(from, chunk.data(), chunk.size(), 0);
    while (silent_ && !connection.ended) std::this_thread::sleep_for(10ms);
    if (size <= 0 || send(to, chunk.data(), static_cast<size_t>(size), MSG_NOSIGNAL) != size) break;
    if (from == connection.server) served_ += static_cast<uint64_t>(size);
    if (rate_ == 0) continue;
    due = std::max(due, Clock::now() - 10ms) + std::chrono::nanoseconds(1s) * size / static_cast<int64_t>(rate_);
    std::this_thread::sleep_until(due);
  }
  connection.end();
}

}  // namespace fanlog::test
