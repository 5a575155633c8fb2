#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fanlog::mysql {

// The values of `ssl-mode`, which mean what they do for MySQL's own client.
enum class TlsMode : uint8_t { Disabled, Preferred, Required, VerifyCa, VerifyIdentity };

struct Host {
  std::string name = "localhost";
  uint16_t port = 3306;
};

// mysql://USER:PASSWORD@HOST:PORT,HOST:PORT/DATABASE?OPTION=VALUE, in which every part may be left out.
struct Url {
  std::string user;
  std::string password;
  // There is at least one.
  std::vector<Host> hosts;
  // Empty if the URL names none.
  std::string database;
  // The path of a Unix socket, which then takes the place of the host and the port.
  std::string socket;
  TlsMode tls_mode = TlsMode::Preferred;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;

  // Names one of the servers for messages, without any secret.
  std::string server(size_t host = 0) const;
};

// Whether it begins with mysql:// or mariadb://. Either serves both kinds of server.
bool is_url(std::string_view text);

// Throws a UsageError that does not repeat the text, which may hold a password.
Url parse_url(std::string_view text);

// The same check for a URL of the topology file, which may still hold ${NAME}.
void check_url(std::string_view text);

}  // namespace fanlog::mysql
