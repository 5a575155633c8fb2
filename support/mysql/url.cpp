#include "support/mysql/url.h"

#include <array>
#include <optional>

#include "support/error.h"
#include "support/text/ascii.h"

namespace fanlog::mysql {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    char letter = text[i];
    if (letter == '%') {
      if (i + 2 >= text.size() || !ascii::decode_hex(text.substr(i + 1, 2), &letter)) {
        throw UsageError("a % in the URL is not followed by two hexadecimal digits. Write a percent sign as %25.");
      }
      i += 2;
    }
    if (letter == '\0') throw UsageError("the URL holds a zero byte. Remove it.");
    decoded += letter;
  }
  return decoded;
}

// Removes the first `separator` and all that follows from `text`, and returns what followed.
std::optional<std::string_view> cut_off(std::string_view& text, char separator) {
  const size_t place = text.find(separator);
  if (place == std::string_view::npos) return std::nullopt;
  const std::string_view rest = text.substr(place + 1);
  text = text.substr(0, place);
  return rest;
}

TlsMode parse_tls_mode(std::string_view text) {
  constexpr std::array<std::string_view, 5> kNames{"disabled", "preferred", "required", "verify_ca", "verify_identity"};
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (ascii::lower(text) == kNames[i]) return static_cast<TlsMode>(i);
  }
  throw UsageError("the URL's ssl-mode is unknown. Write DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY.");
}

void parse_options(std::string_view text, Url& url) {
  std::optional<TlsMode> mode;
  while (!text.empty()) {
    std::string_view name = text;
    text = cut_off(name, '&').value_or("");
    const std::string value = percent_decoded(cut_off(name, '=').value_or(""));
    if (name == "ssl-mode") {
      mode = parse_tls_mode(value);
    } else if (name == "ssl-ca") {
      url.tls_ca = value;
    } else if (name == "ssl-cert") {
      url.tls_cert = value;
    } else if (name == "ssl-key") {
      url.tls_key = value;
    } else if (name == "socket") {
      url.socket = value;
    } else {
      throw UsageError(
          "the URL has an unknown option. A MySQL URL takes ssl-mode, ssl-ca, ssl-cert, ssl-key and socket.");
    }
  }
  url.tls_mode = mode.value_or(url.tls_ca.empty() ? TlsMode::Preferred : TlsMode::VerifyCa);
  if (url.tls_mode == TlsMode::VerifyCa && url.tls_ca.empty()) {
    throw UsageError("ssl-mode=VERIFY_CA needs the authority's certificate. Add ssl-ca=FILE to the URL.");
  }
}

Host parse_host(std::string_view text) {
  Host host;
  std::optional<std::string_view> port;
  if (ascii::skip(text, '[')) {
    port = cut_off(text, ']');
    if (!port || (!port->empty() && !ascii::skip(*port, ':'))) {
      throw UsageError("the URL's IPv6 address is not well formed. Write it as in [::1]:3306.");
    }
  } else {
    port = cut_off(text, ':');
  }
  if (!text.empty()) host.name = percent_decoded(text);
  if (!port || port->empty()) return host;
  int32_t number = 0;
  if (!ascii::take_number(*port, 1, 5, number) || !port->empty() || number == 0 || number > UINT16_MAX) {
    throw UsageError("the URL's port is not a number from 1 to 65535. Write mysql://USER:PASSWORD@HOST:3306/DATABASE.");
  }
  host.port = static_cast<uint16_t>(number);
  return host;
}

}  // namespace

std::string Url::server(size_t host) const {
  if (!socket.empty()) return socket;
  const auto& [name, port] = hosts.at(host);
  return name.find(':') == std::string::npos ? fmt::format("{}:{}", name, port) : fmt::format("[{}]:{}", name, port);
}

bool is_url(std::string_view text) { return text.starts_with("mysql://") || text.starts_with("mariadb://"); }

Url parse_url(std::string_view text) {
  if (!is_url(text)) throw UsageError("this is no MySQL URL. Write mysql://USER@HOST/DATABASE.");
  text.remove_prefix(text.find("://") + 3);
  Url url;
  if (const size_t end = text.find_first_of("@/?"); end != std::string_view::npos && text[end] == '@') {
    std::string_view user = text.substr(0, end);
    url.password = percent_decoded(cut_off(user, ':').value_or(""));
    url.user = percent_decoded(user);
    text.remove_prefix(end + 1);
  }
  // A part of such a password would be taken for the host, and an error would then put it into the log.
  if (text.find('@') != std::string_view::npos) {
    throw UsageError(
        "the URL is ambiguous, as a name or password in it has @, / or ?. Write those as %40, %2F and %3F, or take the "
        "password from a variable: user:${{PASSWORD}}@host.");
  }
  parse_options(cut_off(text, '?').value_or(""), url);
  url.database = percent_decoded(cut_off(text, '/').value_or(""));
  for (std::optional<std::string_view> rest = text; rest;) {
    std::string_view host = *rest;
    rest = cut_off(host, ',');
    url.hosts.push_back(parse_host(host));
  }
  return url;
}

void check_url(std::string_view text) {
  // A variable may stand for several parts, so such a URL is checked once it is expanded.
  if (text.find("${") == std::string_view::npos) parse_url(text);
}

}  // namespace fanlog::mysql
