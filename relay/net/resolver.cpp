#include "relay/net/resolver.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>

#include "support/error.h"

namespace fanlog::link {
namespace {

constexpr size_t kMostLookUpsAtOnce = 256;
constexpr std::chrono::milliseconds kPatienceWithKnownName{250};

bool needs_no_look_up(const std::string& name) {
  in_addr ignored{};
  return name == "*" || name.find(':') != std::string::npos || ::inet_pton(AF_INET, name.c_str(), &ignored) == 1;
}

}  // namespace

struct Resolver::Shared {
  struct Name {
    Answer answer;
    std::optional<Instant> answered_at;
    bool is_under_way = false;
  };

  void finish(const std::string& name, Answer answer) {
    const std::lock_guard lock(mutex);
    Name& entry = names[name];
    if (!answer.hosts.empty() || entry.answer.hosts.empty()) entry.answer = std::move(answer);
    entry.answered_at = real_clock().now();
    entry.is_under_way = false;
    --under_way;
    if (wake) wake();
  }

  std::mutex mutex;
  // It is null once the resolver is gone.
  std::function<void()> wake;
  std::map<std::string, Name> names;
  size_t under_way = 0;
};

Resolver::Resolver(std::function<void()> wake) : shared_(std::make_shared<Shared>()) {
  shared_->wake = std::move(wake);
}

Resolver::~Resolver() {
  const std::lock_guard lock(shared_->mutex);
  shared_->wake = nullptr;
}

std::optional<Resolver::Answer> Resolver::poll(const std::string& name, Instant asked_at) {
  if (needs_no_look_up(name)) return Answer{{name}};
  const std::lock_guard lock(shared_->mutex);
  Shared::Name& entry = shared_->names[name];
  if (entry.answered_at >= asked_at) return entry.answer;
  if (!entry.is_under_way && shared_->under_way < kMostLookUpsAtOnce) {
    try {
      // A look-up cannot be cancelled, and a node must not wait for one when it stops.
      std::thread([shared = shared_, name] { shared->finish(name, look_up(name)); }).detach();
    } catch (const std::system_error& failure) {
      return Answer{{}, fmt::format("cannot start a thread to look {} up: {}", name, failure.what())};
    }
    entry.is_under_way = true;
    ++shared_->under_way;
  }
  if (entry.answer.hosts.empty() || real_clock().now() < asked_at + kPatienceWithKnownName) return std::nullopt;
  return entry.answer;
}

Resolver::Answer Resolver::timed_out(const std::string& name) {
  return {{}, fmt::format("the name {} does not resolve (no name server answers)", name)};
}

Resolver::Answer Resolver::look_up(const std::string& name) {
  if (needs_no_look_up(name)) return {{name}};
  const addrinfo hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(name.c_str(), nullptr, &hints, &found); code != 0) {
    if (code == EAI_AGAIN) return timed_out(name);
    return {{}, fmt::format("the name {} does not resolve ({})", name, ::gai_strerror(code))};
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  Answer answer;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
      std::array<char, NI_MAXHOST> host{};
      if (each->ai_family == family &&
          ::getnameinfo(each->ai_addr, each->ai_addrlen, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) == 0 &&
          std::count(answer.hosts.begin(), answer.hosts.end(), host.data()) == 0) {
        answer.hosts.emplace_back(host.data());
      }
    }
  }
  if (answer.hosts.empty()) answer.failure = fmt::format("the name {} has no address", name);
  return answer;
}

}  // namespace fanlog::link
