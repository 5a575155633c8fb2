#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "topology/topology.h"

namespace fanlog::monitor {

struct Request {
  std::string method;
  // The query is left out.
  std::string path;
  // Each is empty unless the request has exactly one such header.
  std::string host;
  std::string authorization;
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers;
};

// Serves HTTP/1.1 on one thread. It reads no bodies, and limits the connections, their headers and their silence.
class HttpServer {
 public:
  // A handler must not block.
  using Handler = std::function<Response(const Request&)>;

  // Looks the address up. Throws a UsageError if that fails.
  explicit HttpServer(const Address& address);
  ~HttpServer();

  bool is_loopback() const;
  // Throws an Error with the remedy if it cannot bind the address.
  void listen();
  // Serves until SIGTERM or SIGINT.
  void run(Handler handler);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fanlog::monitor
