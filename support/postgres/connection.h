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

#include "support/error.h"

struct pg_conn;
struct pg_result;

// The libpq wrapper. A server that is down, busy or shutting down throws Unavailable; a statement that it
// refuses throws SqlError.
namespace fanlog::pg {

// Its text leaves out the values that the server quotes in complaints about data and constraints. It travels to logs
// and to other nodes, and a value may be one that a rule keeps from them.
class SqlError : public Error {
 public:
  SqlError(std::string sqlstate, const std::string& message, std::string context = {}, std::string schema = {},
           std::string table = {})
      : Error("{}", message),
        sqlstate_(std::move(sqlstate)),
        context_(std::move(context)),
        schema_(std::move(schema)),
        table_(std::move(table)) {}
  ErrorKind kind() const override;
  const std::string& sqlstate() const { return sqlstate_; }
  // What the server was doing. It may quote values, so it is not for people.
  const std::string& context() const { return context_; }
  // The table that the server blames, and its schema. Both are empty if it names none.
  const std::string& schema() const { return schema_; }
  const std::string& table() const { return table_; }

 private:
  std::string sqlstate_;
  std::string context_;
  std::string schema_;
  std::string table_;
};

class Result {
 public:
  explicit Result(pg_result* result);

  int rows() const;
  int columns() const;
  bool is_null(int row, int column) const;
  std::string_view text(int row = 0, int column = 0) const;
  std::string string(int row = 0, int column = 0) const { return std::string(text(row, column)); }
  int64_t integer(int row = 0, int column = 0) const;
  bool boolean(int row = 0, int column = 0) const { return text(row, column) == "t"; }
  // The rows that an INSERT, UPDATE, DELETE or COPY touched.
  uint64_t affected() const;

 private:
  std::shared_ptr<pg_result> result_;
};

// An argument of a statement. The default one is NULL.
struct Parameter {
  Parameter() = default;
  Parameter(std::string text) : bytes(std::move(text)) {}  // NOLINT(google-explicit-constructor)
  Parameter(const char* text) : bytes(text) {}             // NOLINT(google-explicit-constructor)
  // Takes a value in its type's binary format.
  static Parameter binary(std::string value);
  // The same without a copy, so the value must last until the statement has run.
  static Parameter borrowed(std::string_view value);

  std::optional<std::string> bytes;
  std::optional<std::string_view> borrowed_bytes;
  bool is_binary = false;
};
using Parameters = std::vector<Parameter>;

// One of several statements that travel together. Its text must last until they have run.
struct Statement {
  const std::string* sql = nullptr;
  Parameters parameters;
};

struct ConnectionOptions {
  std::string application_name = "fanlog";
  // A walsender for logical replication.
  bool replication = false;
  // Asked several times a second during any wait. True cancels the statement and throws Unavailable.
  std::function<bool()> interrupted;
};

// Only one thread may use it at a time. Every setting that shapes text is pinned (UTF-8, ISO dates, UTC, exact floats,
// hex bytes, standard strings), `search_path` is `pg_catalog`, row security raises errors instead of hiding rows, and
// no timeout of the database or role applies. Nor does the read-only default that a role swap sets.
class Connection {
 public:
  // `url` is a URL or a keyword string. No error repeats its password.
  explicit Connection(const std::string& url, ConnectionOptions options = {});

  // Runs any number of statements, and returns the last one's result.
  Result execute(const std::string& sql);
  // Runs any number of statements, and returns the result of each.
  std::vector<Result> execute_each(const std::string& sql);
  // Runs one statement with the parameters $1, $2 and so on.
  Result execute(const std::string& sql, const Parameters& parameters);
  // Runs one statement that is prepared on its first use and kept until `forget_prepared`. `meanwhile` runs while the
  // server works. It must not use the connection, which is of no more use if it throws.
  Result execute_prepared(const std::string& sql, const Parameters& parameters,
                          const std::function<void()>& meanwhile = {});
  // Runs statements as a transaction of their own, in one round trip, and returns the last one's result. If one is
  // refused, none takes effect. They are prepared as by `execute_prepared`. No transaction may be open.
  Result execute_atomically(std::span<const Statement> statements);
  void forget_prepared();

  // Runs a statement that starts a COPY in either direction, or replication.
  void begin_copy(const std::string& sql);
  void put_copy(std::string_view bytes);
  // Ends a COPY FROM STDIN.
  Result end_copy();
  // The next message of a COPY TO STDOUT or of replication, valid until the next call; nothing at the end.
  std::optional<std::string_view> get_copy();
  // The same, for a caller that changes the message in place.
  std::optional<std::span<char>> get_writable_copy();
  // The next message of replication, or nothing if none came in time. The end of replication throws Unavailable.
  std::optional<std::string_view> poll_copy(std::chrono::milliseconds patience);
  // Returns once the server has let go of the slot. What it still sends is dropped.
  void end_replication();
  // Whether a huge message of a COPY or of replication has come. libpq keeps a buffer of its size until the connection
  // is closed.
  bool is_bloated() const;

  // Asks the server to end the statement that is running. A statement that sends nothing outlives its connection.
  void cancel();

  // Bounds what the server can send before this side reads. False, and no change, unless it is TCP within one host.
  bool narrow_local_window(int bytes);

  // While the server sends nothing that is waited for, `listener` is told several times a second how long that has
  // lasted, and 0 when it ends. It must not use the connection, which is of no more use if it throws.
  void on_silence(std::function<void(std::chrono::steady_clock::duration)> listener);

  int server_version() const;
  bool in_transaction() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace fanlog::pg
