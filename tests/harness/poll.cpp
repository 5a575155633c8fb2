#include "tests/harness/poll.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>

#include "support/error.h"

namespace fanlog::test {
namespace {

// Below the range of outgoing connections, which could take the port of a node that is down for a moment.
constexpr unsigned kFirstPort = 12000;
constexpr unsigned kPortCount = 20000;

bool can_bind(uint16_t port) {
  const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0) throw_errno("cannot open a socket");
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const bool bound = bind(probe, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  close(probe);
  return bound;
}

}  // namespace

uint16_t free_port() {
  static std::atomic<unsigned> next = std::random_device()() % kPortCount;
  for (unsigned attempt = 0; attempt < kPortCount; ++attempt) {
    const auto port = static_cast<uint16_t>(kFirstPort + next++ % kPortCount);
    if (can_bind(port)) return port;
  }
  throw Error("no loopback port is free");
}

void eventually(const std::function<bool()>& holds, std::string_view what, std::chrono::milliseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  std::chrono::milliseconds pause(1);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) throw Error("timed out waiting for {}", what);
    std::this_thread::sleep_for(pause);
    pause = std::min(pause * 2, std::chrono::milliseconds(40));
  }
}

}  // namespace fanlog::test
