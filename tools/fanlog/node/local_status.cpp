#include "tools/fanlog/node/local_status.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "relay/net/message.h"
#include "support/error.h"
#include "support/log.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

constexpr const char* kSocketName = "status.socket";
constexpr timeval kPatience{.tv_sec = 1};
constexpr int kBacklog = 16;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return number_; }

 private:
  int number_;
};

// A socket's path may have only 107 bytes, so it goes through a descriptor of the folder.
class Place {
 public:
  explicit Place(const std::filesystem::path& folder) : folder_(::open(folder.c_str(), O_PATH | O_CLOEXEC)) {
    fmt::format_to(address_.sun_path, "/proc/self/fd/{}/{}", folder_.get(), kSocketName);
  }

  const char* path() const { return address_.sun_path; }
  const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  Descriptor folder_;
  sockaddr_un address_{.sun_family = AF_UNIX};
};

void limit_waits(const Descriptor& socket) {
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    ::setsockopt(socket.get(), SOL_SOCKET, option, &kPatience, sizeof kPatience);
}

void tell(const Node& node, const std::string& name, const Descriptor& client) {
  const std::shared_ptr<const ActiveTopology> active_topology = node.active_topology();
  ControlReply reply{.document = active_topology->document};
  for (const auto& entry : active_topology->topology.node(name).parents) {
    for (NodeReport& report : node.reports(entry.first)) reply.reports.push_back(std::move(report));
  }
  const std::string bytes = link::encode({.body = std::move(reply)});
  limit_waits(client);
  // The call ends early only for a client that is gone or stuck, which then has no message that it could decode.
  static_cast<void>(::send(client.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

void serve(const Node& node, const std::string& name, const std::filesystem::path& folder,
           const std::stop_token& stop) {
  const Place place(folder);
  const Descriptor listener(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ::unlink(place.path());
  if (::fchmod(listener.get(), S_IRUSR | S_IWUSR) != 0 ||
      ::bind(listener.get(), place.address(), sizeof(sockaddr_un)) != 0 || ::listen(listener.get(), kBacklog) != 0) {
    const std::string reason = std::strerror(errno);
    return log::warning("`fanlog status` can ask this node only over a link, as {} cannot be made: {}",
                        (folder / kSocketName).string(), reason);
  }
  const std::stop_callback wake(stop, [&] { ::shutdown(listener.get(), SHUT_RDWR); });
  while (!stop.stop_requested()) {
    const Descriptor client(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    try {
      if (client.get() < 0) throw_errno("cannot accept");
      tell(node, name, client);
    } catch (const Error& failure) {
      if (rest(stop, std::chrono::milliseconds(100))) log::debug("no status for a local caller: {}", failure.what());
    }
  }
  ::unlink(place.path());
}

}  // namespace

LocalStatus::LocalStatus(const Node& node, std::string name, const std::filesystem::path& folder)
    : thread_([&node, name = std::move(name), folder](const std::stop_token& stop) {
        log::or_die([&] { serve(node, name, folder, stop); });
      }) {}

std::optional<ControlReply> ask_local_status(const std::filesystem::path& folder) {
  const Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  limit_waits(socket);
  if (::connect(socket.get(), Place(folder).address(), sizeof(sockaddr_un)) != 0) return std::nullopt;
  std::string bytes;
  std::array<char, 65536> piece{};
  for (ssize_t count = 0; (count = ::recv(socket.get(), piece.data(), piece.size(), 0)) != 0;) {
    if (count < 0 || bytes.size() > link::kMaxMessageBytes) return std::nullopt;
    bytes.append(piece.data(), static_cast<size_t>(count));
  }
  try {
    link::Message message = link::decode(bytes, "");
    if (auto* reply = std::get_if<ControlReply>(&message.body)) return std::move(*reply);
  } catch (const Error& failure) {
    log::debug("the node in {} gave no status: {}", folder.string(), failure.what());
  }
  return std::nullopt;
}

}  // namespace fanlog
