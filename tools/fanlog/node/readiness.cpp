#include "tools/fanlog/node/readiness.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <string_view>

#include "support/log.h"

namespace fanlog {

void announce_readiness() {
  const char* variable = std::getenv("NOTIFY_SOCKET");
  if (variable == nullptr) return;
  const std::string_view path = variable;
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = path.copy(address.sun_path, sizeof address.sun_path);
  if (path.starts_with('@')) address.sun_path[0] = '\0';

  constexpr std::string_view kMessage = "READY=1";
  const int channel = ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (::sendto(channel, kMessage.data(), kMessage.size(), MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&address),
               offsetof(sockaddr_un, sun_path) + length) < 0) {
    log::warning("cannot tell the service manager at {} that this process is ready", path);
  }
  if (channel >= 0) ::close(channel);
}

}  // namespace fanlog
