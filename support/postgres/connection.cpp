#include "support/postgres/connection.h"

#include <libpq-fe.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstring>
#include <unordered_map>

#include "support/log.h"
#include "support/postgres/hosts.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kInterruptInterval{100};
constexpr std::chrono::seconds kConnectTimeout{10};
constexpr size_t kCopyChunkBytes = size_t{256} << 10U;
constexpr int kBloatingMessageBytes = 64 << 20;

constexpr const char* kPinnedSettings = R"(
  select pg_catalog.set_config(name, value, false) from (values
    ('search_path', 'pg_catalog'), ('DateStyle', 'ISO, YMD'), ('IntervalStyle', 'postgres'), ('TimeZone', 'UTC'),
    ('extra_float_digits', '3'), ('bytea_output', 'hex'), ('lc_monetary', 'C'), ('xmloption', 'content'),
    ('standard_conforming_strings', 'on'), ('array_nulls', 'on'), ('quote_all_identifiers', 'off'),
    ('transform_null_equals', 'off'), ('row_security', 'off'), ('client_min_messages', 'warning'),
    ('statement_timeout', '0'), ('lock_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),
    ('idle_session_timeout', '0'), ('transaction_timeout', '0'), ('default_transaction_isolation', 'read committed'),
    ('tcp_keepalives_idle', '15'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3'),
    (case when pg_catalog.current_setting('fanlog.closed', true) = 'on' then 'default_transaction_read_only' end, 'off')
  ) pinned(name, value) where pg_catalog.current_setting(name, true) is not null)";

std::string one_line(const char* message) {
  std::string line;
  for (const char letter : std::string_view(message == nullptr ? "" : message)) {
    const bool blank = letter == '\n' || letter == '\t' || letter == ' ';
    if (!blank) line += letter;
    if (blank && !line.empty() && line.back() != ' ') line += ' ';
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

// Removes everything from the first quote to the last, as a value may contain quotes itself. Translated messages use
// other quotation marks.
std::string without_quoted_text(std::string message) {
  size_t first = std::string::npos;
  size_t end = 0;
  for (const std::string_view quote : {"\"", "«", "»", "“", "”", "„"}) {
    if (message.find(quote) == std::string::npos) continue;
    first = std::min(first, message.find(quote));
    end = std::max(end, message.rfind(quote) + quote.size());
  }
  return first == std::string::npos ? message : message.replace(first, end - first, "\"...\"");
}

[[noreturn]] void throw_refusal(const PGresult* result) {
  const std::string sqlstate = one_line(PQresultErrorField(result, PG_DIAG_SQLSTATE));
  if (sqlstate.empty()) throw Unavailable("{}", one_line(PQresultErrorMessage(result)));
  std::string message = one_line(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
  // SQLSTATE class 22 is about a value, except for its code for a wrong setting or option. Class 23 has the row in its
  // detail.
  const bool is_about_value = sqlstate.starts_with("22") && sqlstate != "22023";
  if (is_about_value) message = without_quoted_text(std::move(message));
  const char* detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
  if (detail != nullptr && !is_about_value && !sqlstate.starts_with("23")) message += " (" + one_line(detail) + ")";
  // "Out of shared memory" means nothing without its hint, which names the setting to raise.
  if (const char* hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT); hint != nullptr && sqlstate == "53200") {
    message += " (" + one_line(hint) + ")";
  }
  if (sqlstate.starts_with("08") || sqlstate.starts_with("57P") || sqlstate == "53300") {
    throw Unavailable("{}", message);
  }
  const auto field = [&](int code) {
    const char* text = PQresultErrorField(result, code);
    return text == nullptr ? "" : text;
  };
  throw SqlError(sqlstate, message, one_line(field(PG_DIAG_CONTEXT)), field(PG_DIAG_SCHEMA_NAME),
                 field(PG_DIAG_TABLE_NAME));
}

// libpq would try the hosts itself, but never gives up on a silent one when it is polled.
Connection connect_to_first(const std::vector<std::string>& hosts, const ConnectionOptions& options) {
  std::vector<std::string> failures;
  for (const std::string& host : hosts) {
    try {
      return Connection(host, options);
    } catch (const Unavailable& failure) {
      failures.emplace_back(failure.what());
    }
  }
  throw Unavailable("{}", join(failures, "; "));
}

// Poolers refuse the `replication` parameter even when it is false, so false is sent only to overrule the URL.
const char* replication_mode(bool wanted, const PQconninfoOption* given) {
  if (wanted) return "database";
  for (; given->keyword != nullptr; ++given) {
    if (given->val != nullptr && std::string_view(given->keyword) == "replication") return "false";
  }
  return nullptr;
}

// The host at one end of a socket. Empty unless it is an IP address.
std::string numeric_host(int socket, decltype(getsockname) end) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  if (end(socket, address, &size) != 0 || storage.ss_family == AF_UNIX) return "";
  return getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) == 0 ? host.data() : "";
}

// Parameters as the parallel arrays that libpq takes.
struct Arguments {
  explicit Arguments(const Parameters& parameters) : count(static_cast<int>(parameters.size())) {
    for (const Parameter& parameter : parameters) {
      std::optional<std::string_view> value = parameter.borrowed_bytes;
      if (parameter.bytes) value = *parameter.bytes;
      if (value && value->size() > INT_MAX) throw Error("a statement's argument is over 2 GiB");
      // libpq would silently cut the text off at a zero byte.
      if (value && !parameter.is_binary && value->find('\0') != std::string::npos) {
        throw Error("PostgreSQL cannot store text with a zero byte");
      }
      values.push_back(value ? value->data() : nullptr);
      lengths.push_back(value ? static_cast<int>(value->size()) : 0);
      formats.push_back(parameter.is_binary ? 1 : 0);
    }
  }

  int count;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> formats;
};

}  // namespace

Result::Result(pg_result* result) : result_(result, PQclear) {}

int Result::rows() const { return PQntuples(result_.get()); }
int Result::columns() const { return PQnfields(result_.get()); }
bool Result::is_null(int row, int column) const { return PQgetisnull(result_.get(), row, column) != 0; }

std::string_view Result::text(int row, int column) const {
  if (row >= rows() || column >= columns()) throw Error("PostgreSQL returned fewer rows or columns than expected");
  return {PQgetvalue(result_.get(), row, column), static_cast<size_t>(PQgetlength(result_.get(), row, column))};
}

int64_t Result::integer(int row, int column) const {
  const std::string_view digits = text(row, column);
  int64_t value = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), value);
  if (parsed.ec != std::errc() || parsed.ptr != digits.end()) {
    throw Error("PostgreSQL returned '{}' where a number was expected", digits);
  }
  return value;
}

uint64_t Result::affected() const { return std::strtoull(PQcmdTuples(result_.get()), nullptr, 10); }

Parameter Parameter::binary(std::string value) {
  Parameter parameter(std::move(value));
  parameter.is_binary = true;
  return parameter;
}

Parameter Parameter::borrowed(std::string_view value) {
  Parameter parameter;
  // An empty view may have no address, which libpq would take for NULL.
  parameter.borrowed_bytes = value.empty() ? "" : value;
  parameter.is_binary = true;
  return parameter;
}

struct Connection::State {
  std::unique_ptr<PGconn, decltype(&PQfinish)> owner{nullptr, PQfinish};
  std::unique_ptr<char, decltype(&PQfreemem)> message{nullptr, PQfreemem};
  std::function<bool()> interrupted;
  std::function<void(Clock::duration)> silence_listener;
  mutable std::optional<Clock::time_point> silent_since;
  std::unordered_map<std::string, std::string> prepared;
  uint64_t statements_named = 0;
  bool replicating = false;
  bool is_bloated = false;
  // The deadline covers the first statement too, because a full pooler lets a client log in and then holds its first
  // statement back.
  Clock::time_point setup_deadline = Clock::now() + kConnectTimeout;

  PGconn* handle() const { return owner.get(); }

  std::string new_statement_name() { return "s" + std::to_string(++statements_named); }

  void require(bool succeeded) const {
    if (!succeeded) throw Unavailable("{}", one_line(PQerrorMessage(handle())));
  }

  void cancel() const {
    std::array<char, 256> unused{};
    const std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> request(PQgetCancel(handle()), PQfreeCancel);
    if (request) PQcancel(request.get(), unused.data(), unused.size());
  }

  void note_silence() const {
    if (!silence_listener) return;
    const Clock::time_point now = Clock::now();
    if (!silent_since) silent_since = now;
    if (now > *silent_since) silence_listener(now - *silent_since);
  }

  void end_silence() const {
    if (std::exchange(silent_since, std::nullopt)) silence_listener({});
  }

  // False if the socket was not ready in time.
  bool await(short events, milliseconds patience = kInterruptInterval) const {
    pollfd socket{.fd = PQsocket(handle()), .events = events, .revents = 0};
    require(socket.fd >= 0);
    if (poll(&socket, 1, static_cast<int>(patience.count())) > 0) {
      end_silence();
      return true;
    }
    if (interrupted && interrupted()) {
      if (PQtransactionStatus(handle()) == PQTRANS_ACTIVE && !replicating) cancel();
      throw Unavailable("interrupted");
    }
    if (Clock::now() > setup_deadline) throw Unavailable("PostgreSQL at {} did not answer", PQhost(handle()));
    note_silence();
    return false;
  }

  void connect() const {
    require(PQstatus(handle()) != CONNECTION_BAD);
    for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK; step = PQconnectPoll(handle())) {
      require(step != PGRES_POLLING_FAILED);
      while (!await(step == PGRES_POLLING_READING ? POLLIN : POLLOUT)) {
      }
    }
  }

  void flush() const {
    for (int unsent = PQflush(handle()); unsent != 0; unsent = PQflush(handle())) {
      require(unsent > 0);
      if (await(POLLIN | POLLOUT)) require(PQconsumeInput(handle()) != 0);
    }
  }

  void receive() const {
    if (await(POLLIN)) require(PQconsumeInput(handle()) != 0);
  }

  // Reads results until the server is ready again or a COPY starts. It returns the last, and adds each to `all`.
  Result collect(std::vector<Result>* all = nullptr) const {
    flush();
    Result last(nullptr);
    const PGresult* refusal = nullptr;
    while (true) {
      while (PQisBusy(handle()) != 0) {
        if (refusal != nullptr && PQconsumeInput(handle()) == 0) throw_refusal(refusal);
        if (PQisBusy(handle()) != 0) receive();
      }
      PGresult* next = PQgetResult(handle());
      if (next == nullptr) break;
      const Result result(next);
      const ExecStatusType status = PQresultStatus(next);
      if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) return result;
      if (refusal != nullptr) continue;
      last = result;
      if (all != nullptr) all->push_back(result);
      if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE) refusal = next;
    }
    if (refusal != nullptr) throw_refusal(refusal);
    return last;
  }

  // Reads a pipeline's results up to its first refusal, which is then the last one, and leaves that mode.
  std::vector<Result> collect_pipeline(const PGresult*& refusal) const {
    flush();
    std::vector<Result> results;
    for (bool expects_result = true;;) {
      while (PQisBusy(handle()) != 0) {
        if (refusal != nullptr && PQconsumeInput(handle()) == 0) throw_refusal(refusal);
        if (PQisBusy(handle()) != 0) receive();
      }
      PGresult* next = PQgetResult(handle());
      // A null follows each command's result. A second one means that the rest will never come.
      require(next != nullptr || !expects_result);
      expects_result = next == nullptr;
      if (next == nullptr) continue;
      Result result(next);
      const ExecStatusType status = PQresultStatus(next);
      if (status == PGRES_PIPELINE_SYNC) break;
      if (refusal != nullptr) {
        if (PQstatus(handle()) != CONNECTION_OK) throw_refusal(refusal);
        continue;
      }
      if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE) refusal = next;
      results.push_back(std::move(result));
    }
    require(PQexitPipelineMode(handle()) != 0);
    return results;
  }

  // The length of the message that it puts in `message`; 0 if none is whole yet, and -1 at the end.
  int take_message() {
    message.reset();
    char* bytes = nullptr;
    const int size = PQgetCopyData(handle(), &bytes, 1);
    message.reset(bytes);
    require(size >= -1);
    is_bloated |= size >= kBloatingMessageBytes;
    return size;
  }
};

ErrorKind SqlError::kind() const {
  // These are a column or a table that exists already, and one that does not exist.
  for (const char* state : {"42701", "42P07", "42703", "42P01"}) {
    if (sqlstate_ == state) return ErrorKind::Mismatch;
  }
  // These are a missing right, a read-only server, exhausted resources and a failing disk.
  for (const char* start : {"42501", "25006", "53", "58"}) {
    if (sqlstate_.starts_with(start)) return ErrorKind::Denied;
  }
  return ErrorKind::Failure;
}

Connection::Connection(const std::string& url, ConnectionOptions options) : state_(std::make_shared<State>()) {
  if (const std::vector<std::string> hosts = split_hosts(url); hosts.size() > 1) {
    *this = connect_to_first(hosts, options);
    return;
  }
  // libpq's own complaint quotes the string, password and all.
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(PQconninfoParse(url.c_str(), nullptr),
                                                                            PQconninfoFree);
  if (!parsed) {
    throw UsageError(
        "a PostgreSQL connection string is malformed; in a URL, percent-encode characters such as @ and %");
  }
  // What comes before `dbname` is a default, and what comes after it overrides the URL.
  const std::array<const char*, 8> names{"keepalives_idle", "keepalives_interval", "keepalives_count", "dbname",
                                         "client_encoding", "application_name",    "replication",      nullptr};
  const std::array<const char*, 8> values{"15",
                                          "5",
                                          "3",
                                          url.c_str(),
                                          "UTF8",
                                          options.application_name.c_str(),
                                          replication_mode(options.replication, parsed.get()),
                                          nullptr};
  state_->interrupted = std::move(options.interrupted);
  state_->replicating = options.replication;
  state_->owner.reset(PQconnectStartParams(names.data(), values.data(), 1));
  state_->connect();
  state_->require(PQsetnonblocking(state_->handle(), 1) == 0);
  PQsetNoticeProcessor(
      state_->handle(), [](void*, const char* notice) { log::debug("PostgreSQL says: {}", one_line(notice)); },
      nullptr);
  execute(kPinnedSettings);
  state_->setup_deadline = Clock::time_point::max();
}

Result Connection::execute(const std::string& sql) {
  state_->require(PQsendQuery(state_->handle(), sql.c_str()) != 0);
  return state_->collect();
}

std::vector<Result> Connection::execute_each(const std::string& sql) {
  state_->require(PQsendQuery(state_->handle(), sql.c_str()) != 0);
  std::vector<Result> results;
  state_->collect(&results);
  return results;
}

Result Connection::execute(const std::string& sql, const Parameters& parameters) {
  const Arguments arguments(parameters);
  state_->require(PQsendQueryParams(state_->handle(), sql.c_str(), arguments.count, nullptr, arguments.values.data(),
                                    arguments.lengths.data(), arguments.formats.data(), 0) != 0);
  return state_->collect();
}

Result Connection::execute_prepared(const std::string& sql, const Parameters& parameters,
                                    const std::function<void()>& meanwhile) {
  const Arguments arguments(parameters);
  auto found = state_->prepared.find(sql);
  if (found == state_->prepared.end()) {
    const std::string name = state_->new_statement_name();
    state_->require(PQsendPrepare(state_->handle(), name.c_str(), sql.c_str(), arguments.count, nullptr) != 0);
    state_->collect();
    found = state_->prepared.emplace(sql, name).first;
  }
  state_->require(PQsendQueryPrepared(state_->handle(), found->second.c_str(), arguments.count, arguments.values.data(),
                                      arguments.lengths.data(), arguments.formats.data(), 0) != 0);
  state_->flush();
  if (meanwhile) meanwhile();
  return state_->collect();
}

// The server runs a pipeline in one implicit transaction, which it commits at the pipeline's end.
Result Connection::execute_atomically(std::span<const Statement> statements) {
  FANLOG_ASSERT(!statements.empty() && !in_transaction());
  std::vector<Arguments> arguments;
  arguments.reserve(statements.size());
  for (const Statement& statement : statements) arguments.emplace_back(statement.parameters);

  PGconn* const handle = state_->handle();
  state_->require(PQenterPipelineMode(handle) != 0);
  // The statements that this pipeline prepares, each with the place of that command.
  std::vector<std::pair<size_t, const std::string*>> added;
  for (size_t i = 0; i < statements.size(); ++i) {
    const std::string& sql = *statements[i].sql;
    const auto [known, is_new] = state_->prepared.try_emplace(sql);
    if (is_new) {
      known->second = state_->new_statement_name();
      added.emplace_back(i + added.size(), &sql);
      state_->require(PQsendPrepare(handle, known->second.c_str(), sql.c_str(), arguments[i].count, nullptr) != 0);
    }
    state_->require(PQsendQueryPrepared(handle, known->second.c_str(), arguments[i].count, arguments[i].values.data(),
                                        arguments[i].lengths.data(), arguments[i].formats.data(), 0) != 0);
  }
  state_->require(PQpipelineSync(handle) != 0);

  const PGresult* refusal = nullptr;
  const std::vector<Result> results = state_->collect_pipeline(refusal);
  if (refusal == nullptr) return results.back();
  for (const auto& [place, sql] : added) {
    if (place + 1 >= results.size()) state_->prepared.erase(*sql);
  }
  throw_refusal(refusal);
}

void Connection::forget_prepared() {
  if (state_->prepared.empty()) return;
  state_->prepared.clear();
  execute("deallocate all");
}

void Connection::begin_copy(const std::string& sql) { execute(sql); }

void Connection::put_copy(std::string_view bytes) {
  for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), kCopyChunkBytes))) {
    const auto size = static_cast<int>(std::min(bytes.size(), kCopyChunkBytes));
    if (PQputCopyData(state_->handle(), bytes.data(), size) <= 0) {
      const std::string reason = one_line(PQerrorMessage(state_->handle()));
      if (PQstatus(state_->handle()) == CONNECTION_OK) state_->collect();
      throw Unavailable("{}", reason);
    }
    state_->flush();
  }
}

Result Connection::end_copy() {
  const bool ended = PQputCopyEnd(state_->handle(), nullptr) > 0;
  Result result = state_->collect();
  state_->require(ended);
  return result;
}

std::optional<std::string_view> Connection::get_copy() {
  const std::optional<std::span<char>> message = get_writable_copy();
  if (!message) return std::nullopt;
  return std::string_view(message->data(), message->size());
}

std::optional<std::span<char>> Connection::get_writable_copy() {
  int size = 0;
  while ((size = state_->take_message()) == 0) state_->receive();
  if (size > 0) return std::span(state_->message.get(), static_cast<size_t>(size));
  state_->collect();
  return std::nullopt;
}

std::optional<std::string_view> Connection::poll_copy(milliseconds patience) {
  int size = state_->take_message();
  while (size == 0 && state_->await(POLLIN, patience)) {
    state_->require(PQconsumeInput(state_->handle()) != 0);
    size = state_->take_message();
  }
  if (size == 0) return std::nullopt;
  if (size > 0) return std::string_view(state_->message.get(), static_cast<size_t>(size));
  state_->collect();
  throw Unavailable("PostgreSQL ended the replication stream");
}

void Connection::end_replication() {
  state_->require(PQputCopyEnd(state_->handle(), nullptr) > 0);
  state_->flush();
  while (get_copy()) {
  }
}

bool Connection::is_bloated() const { return state_->is_bloated; }

void Connection::cancel() {
  if (PQtransactionStatus(state_->handle()) == PQTRANS_ACTIVE) state_->cancel();
}

bool Connection::narrow_local_window(int bytes) {
  const int socket = PQsocket(state_->handle());
  const std::string ours = numeric_host(socket, getsockname);
  return !ours.empty() && ours == numeric_host(socket, getpeername) &&
         setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes) == 0;
}

void Connection::on_silence(std::function<void(Clock::duration)> listener) {
  state_->silence_listener = std::move(listener);
  state_->silent_since.reset();
}

int Connection::server_version() const { return PQserverVersion(state_->handle()); }

bool Connection::in_transaction() const { return PQtransactionStatus(state_->handle()) != PQTRANS_IDLE; }

}  // namespace fanlog::pg
