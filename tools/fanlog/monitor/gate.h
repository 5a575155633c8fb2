#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/fanlog/monitor/http_server.h"

namespace fanlog::monitor {

// Reads the token from the file if one is named, else from FANLOG_MONITOR_TOKEN. It is empty if there is none. Throws a
// UsageError if it is unfit.
std::string read_token(const std::filesystem::path& file);

// Decides who gets an answer. A page from elsewhere can point its own name at this address, so a request must name a
// known host.
class Gate {
 public:
  // Throws a UsageError if `listen` is no loopback address and there is no token.
  Gate(const Address& listen, bool is_loopback, const std::vector<std::string>& hosts, std::string token);

  // Gives the refusal, or nothing if the request may pass.
  std::optional<Response> refusal(const Request& request) const;

 private:
  bool knows(const std::string& host) const;

  bool is_loopback_;
  std::set<std::string> hosts_;
  std::string token_;
};

}  // namespace fanlog::monitor
