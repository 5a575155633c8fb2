#include "tools/fanlog/monitor/http_server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <list>

#include "support/error.h"
#include "support/log.h"

namespace fanlog::monitor {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using Failure = boost::system::error_code;
using Parser = http::request_parser<http::string_body>;

constexpr size_t kMostConnections = 256;
constexpr uint32_t kMaxHeaderBytes = 32768;
// A request and its answer may take this long, which is longer than a usual interval between scrapes.
constexpr std::chrono::seconds kPatience{75};
constexpr std::chrono::milliseconds kPauseAfterFailedAccept{100};

Request request_of(const Parser::value_type& message) {
  const auto only = [&](http::field field) { return message.count(field) == 1 ? std::string(message[field]) : ""; };
  const std::string target(message.target());
  return {std::string(message.method_string()), target.substr(0, target.find('?')), only(http::field::host),
          only(http::field::authorization)};
}

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, const HttpServer::Handler& handler)
      : socket_(std::move(socket)), timer_(socket_.get_executor()), handler_(handler) {}

  void read() {
    timer_.expires_after(kPatience);
    timer_.async_wait([weak = weak_from_this()](Failure cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->close();
    });
    parser_.emplace().header_limit(kMaxHeaderBytes);
    http::async_read_header(socket_, buffer_, *parser_,
                            [self = shared_from_this()](Failure failure, size_t /*bytes*/) { self->answer(failure); });
  }

  void close() {
    Failure ignored;
    socket_.close(ignored);
  }

  asio::steady_timer::time_point deadline() const { return timer_.expiry(); }

 private:
  Response respond() const {
    try {
      return handler_(request_of(parser_->get()));
    } catch (const std::exception& failure) {
      log::error("cannot answer a request: {}", failure.what());
      return {500, "The monitor failed to answer. Its log says why.\n"};
    }
  }

  void answer(Failure failure) {
    const bool is_malformed = failure.category() == Failure(http::error::bad_method).category();
    if (failure && (!is_malformed || failure == http::error::end_of_stream)) return;
    Response response = failure ? Response{400, "This is no HTTP request that the monitor can read.\n"} : respond();
    response_ = {};
    response_.result(response.status);
    response_.set(http::field::content_type, response.type);
    for (const auto& [name, value] : response.headers) response_.insert(name, value);
    response_.keep_alive(!failure && parser_->is_done() && parser_->get().keep_alive());
    response_.content_length(response.body.size());
    if (failure || parser_->get().method() != http::verb::head) response_.body() = std::move(response.body);
    http::async_write(socket_, response_, [self = shared_from_this()](Failure unsent, size_t /*bytes*/) {
      if (!unsent && self->response_.keep_alive()) self->read();
    });
  }

  tcp::socket socket_;
  asio::steady_timer timer_;
  const HttpServer::Handler& handler_;
  boost::beast::flat_buffer buffer_;
  std::optional<Parser> parser_;
  http::response<http::string_body> response_;
};

}  // namespace

struct HttpServer::State {
  Address address;
  Handler handler;
  asio::io_context context;
  asio::signal_set signals{context, SIGINT, SIGTERM};
  tcp::endpoint endpoint;
  tcp::acceptor acceptor{context};
  asio::steady_timer pause{context};
  std::list<std::weak_ptr<Connection>> connections;

  void accept() {
    acceptor.async_accept([this](Failure failure, tcp::socket socket) {
      if (failure) {
        pause.expires_after(kPauseAfterFailedAccept);
        return pause.async_wait([this](Failure /*cancelled*/) { accept(); });
      }
      make_room();
      const auto connection = std::make_shared<Connection>(std::move(socket), handler);
      connections.push_back(connection);
      connection->read();
      accept();
    });
  }

  // The connection that has been silent longest is closed, so that idle connections cannot keep a scrape out.
  void make_room() {
    connections.remove_if([](const auto& connection) { return connection.expired(); });
    if (connections.size() < kMostConnections) return;
    const auto oldest = std::min_element(
        connections.begin(), connections.end(),
        [](const auto& one, const auto& other) { return one.lock()->deadline() < other.lock()->deadline(); });
    oldest->lock()->close();
    connections.erase(oldest);
  }
};

HttpServer::HttpServer(const Address& address) : state_(std::make_unique<State>()) {
  state_->address = address;
  Failure failure;
  const auto found = tcp::resolver(state_->context)
                         .resolve(address.host, std::to_string(address.port), tcp::resolver::numeric_service, failure);
  if (failure || found.empty()) {
    throw UsageError("--listen {}: {}. Name an address of this host.", address.text(), failure.message());
  }
  // Every client tries 127.0.0.1 for localhost, and not every one ::1.
  const auto v4 =
      std::find_if(found.begin(), found.end(), [](const auto& one) { return one.endpoint().address().is_v4(); });
  state_->endpoint = (v4 == found.end() ? found.begin() : v4)->endpoint();
}

HttpServer::~HttpServer() = default;

bool HttpServer::is_loopback() const { return state_->endpoint.address().is_loopback(); }

void HttpServer::listen() {
  try {
    state_->acceptor = tcp::acceptor(state_->context, state_->endpoint);
  } catch (const boost::system::system_error& failure) {
    throw Error("cannot listen on {}: {}. Choose another address with --listen.", state_->address.text(),
                failure.code().message());
  }
}

void HttpServer::run(Handler handler) {
  state_->handler = std::move(handler);
  state_->signals.async_wait([this](Failure /*cancelled*/, int /*signal*/) { state_->context.stop(); });
  state_->accept();
  state_->context.run();
}

}  // namespace fanlog::monitor
