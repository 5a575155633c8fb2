#include "tools/fanlog/monitor/gate.h"

#include <arpa/inet.h>
#include <sodium.h>

#include <algorithm>
#include <cstdlib>

#include "support/error.h"
#include "support/runtime/file_system.h"
#include "topology/names.h"

namespace fanlog::monitor {
namespace {

constexpr const char* kTokenVariable = "FANLOG_MONITOR_TOKEN";
constexpr size_t kShortestToken = 16;
constexpr size_t kMaxTokenBytes = 4096;
constexpr std::string_view kWayToAToken = "Make one with `openssl rand -hex 16`";

std::string lowered(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

// Leaves out the port, which a tunnel or a proxy may change. The result is empty if the header is malformed.
std::string host_in(const std::string& header) {
  std::optional<Address> address = Address::parse(header);
  if (!address) address = Address::parse(header + ":80");
  return address ? lowered(address->host) : "";
}

// A scraper sends the token as a bearer, and a browser as the password of any user.
std::string token_in(const std::string& authorization) {
  const size_t space = authorization.find(' ');
  if (space == std::string::npos) return "";
  const std::string scheme = lowered(authorization.substr(0, space));
  std::string value = authorization.substr(space + 1);
  if (scheme == "bearer") return value;
  std::string pair(value.size(), '\0');
  size_t length = 0;
  if (scheme != "basic" ||
      sodium_base642bin(reinterpret_cast<unsigned char*>(pair.data()), pair.size(), value.data(), value.size(), nullptr,
                        &length, nullptr, sodium_base64_VARIANT_ORIGINAL) != 0) {
    return "";
  }
  pair.resize(length);
  const size_t colon = pair.find(':');
  return colon == std::string::npos ? "" : pair.substr(colon + 1);
}

}  // namespace

std::string read_token(const std::filesystem::path& file) {
  const char* variable = std::getenv(kTokenVariable);
  if (file.empty() && variable == nullptr) return "";
  const std::string place = file.empty() ? kTokenVariable : file.string();
  std::optional<std::string> token = file.empty() ? variable : read_small_file(file, kMaxTokenBytes);
  if (!token) throw UsageError("the token file {} is missing. {}, and put it there.", place, kWayToAToken);
  token->erase(token->find_last_not_of(" \r\n") + 1);
  const bool is_plain =
      std::all_of(token->begin(), token->end(), [](char letter) { return letter > ' ' && letter <= '~'; });
  if (token->size() < kShortestToken || !is_plain) {
    throw UsageError("the token in {} must be {} or more ASCII characters, with no space. {}.", place, kShortestToken,
                     kWayToAToken);
  }
  return *token;
}

Gate::Gate(const Address& listen, bool is_loopback, const std::vector<std::string>& hosts, std::string token)
    : is_loopback_(is_loopback), hosts_{"localhost", lowered(listen.host)}, token_(std::move(token)) {
  if (!is_loopback && token_.empty()) {
    throw UsageError("other hosts can reach {}, so it needs a token. {}, and give it with --token-file or {}.",
                     listen.text(), kWayToAToken, kTokenVariable);
  }
  for (const std::string& host : hosts) {
    const std::string name = host_in(host);
    if (name.empty()) throw UsageError("--host {} is no host's name. Write one such as ops.example.org.", shown(host));
    hosts_.insert(name);
  }
}

// A numeric address always passes, as no hostile name server can point it elsewhere.
bool Gate::knows(const std::string& host) const {
  in_addr v4{};
  in6_addr v6{};
  if (hosts_.contains(host)) return true;
  if (::inet_pton(AF_INET, host.c_str(), &v4) == 1) return !is_loopback_ || host.starts_with("127.");
  return ::inet_pton(AF_INET6, host.c_str(), &v6) == 1 && (!is_loopback_ || IN6_IS_ADDR_LOOPBACK(&v6));
}

std::optional<Response> Gate::refusal(const Request& request) const {
  if (!knows(host_in(request.host))) {
    return Response{403, "The monitor does not answer to this host's name. Start it with --host NAME to allow one.\n"};
  }
  // Hashes are compared, so that the time taken tells nothing of the token.
  if (!token_.empty() && hash_of(token_in(request.authorization)) != hash_of(token_)) {
    return Response{.status = 401,
                    .body = "Give the monitor's token as the password of any user, or as a bearer token.\n",
                    .headers = {{"WWW-Authenticate", "Basic realm=\"Fanlog\""}}};
  }
  if (request.method != "GET" && request.method != "HEAD") {
    return Response{.status = 405, .body = "The monitor is read-only.\n", .headers = {{"Allow", "GET, HEAD"}}};
  }
  return std::nullopt;
}

}  // namespace fanlog::monitor
