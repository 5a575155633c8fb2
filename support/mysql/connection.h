#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/mysql/quote.h"
#include "support/mysql/result.h"
#include "support/mysql/sql_error.h"
#include "support/mysql/url.h"

// The wrapper of MariaDB Connector/C, for MySQL and MariaDB. A server that is down, busy or shutting down throws
// Unavailable, after which the connection is of no more use. A statement that it refuses throws SqlError.
namespace fanlog::mysql {

struct ConnectionOptions {
  // It shows as `program_name` among the connection's attributes.
  std::string application_name = "fanlog";
  // Asked several times a second during any wait. True ends the statement and throws Unavailable.
  std::function<bool()> interrupted;
  // Which of the URL's hosts to connect to.
  size_t host = 0;
  // Whether the URL's database becomes the session's. It must then exist.
  bool uses_database = true;
};

// The cells of a streamed row. NULL has no value.
using RowCells = std::span<const std::optional<std::string_view>>;

// Only one thread may use it at a time. Text is utf8mb4, the time zone is UTC, messages are in English, autocommit is
// on, and the server's timeouts for statements and idle sessions do not apply. sql_mode is STRICT_ALL_TABLES,
// NO_AUTO_VALUE_ON_ZERO and NO_ENGINE_SUBSTITUTION, so a backslash escapes, as quote.h assumes.
class Connection {
 public:
  // No error repeats the URL's password.
  explicit Connection(const std::string& url, ConnectionOptions options = {});

  // Runs any number of statements in one round trip, up to the first that is refused. Returns the last one's result.
  Result execute(std::string_view sql);
  // The same, but returns the result of each.
  std::vector<Result> execute_each(std::string_view sql);
  // The two halves of that, so that the caller can work while the server does. `receive` appends to `results`, which
  // therefore tells which statement was refused if it throws.
  void send(std::string_view sql);
  void receive(std::vector<Result>& results);

  // Starts one query whose rows are read one by one. Nothing else may run until `next_row` has returned nothing.
  void begin_rows(std::string_view sql);
  // The cells are valid until the next call.
  std::optional<RowCells> next_row();

  // Sends one command of the protocol, such as COM_BINLOG_DUMP, and reads no answer.
  void send_command(uint8_t command, std::string_view payload);
  // The next packet with its first byte, valid until the next call. An error packet throws.
  std::string_view read_packet();
  // The same, or nothing if none has begun to arrive in time. A patience of zero never waits for its beginning.
  std::optional<std::string_view> poll_packet(std::chrono::milliseconds patience);

  // From now on, a call throws Unavailable once the server has been silent for so long. At first there is no limit.
  void limit_silence(std::chrono::steady_clock::duration limit);
  // While the server sends nothing that is waited for, `listener` is told several times a second how long that has
  // lasted, and 0 when it ends. It must not use the connection, which is of no more use if it throws.
  void on_silence(std::function<void(std::chrono::steady_clock::duration)> listener);

  const Url& url() const;
  // As Url::server spells it.
  std::string server() const;
  bool is_mariadb() const;
  // 80403 for 8.4.3, and 101119 for 10.11.19.
  int server_version() const;
  // What CONNECTION_ID() returns.
  uint64_t id() const;
  bool is_encrypted() const;
  // As of the last statement that succeeded.
  bool in_transaction() const;
  // The most bytes of SQL that one call may send.
  size_t max_statement_bytes() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace fanlog::mysql
