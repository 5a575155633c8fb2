#include "support/mysql/connection.h"

#include <mysql.h>

#include "support/bytes.h"
#include "support/mysql/handle.h"

namespace fanlog::mysql {
namespace {

constexpr std::chrono::seconds kConnectPatience{10};
constexpr uint8_t kNullCell = 0xfb;
constexpr uint8_t kEndOfRows = 0xfe;

// A reader may be held up for as long as its slowest sink, so the server's limits on the network are lifted too.
constexpr std::string_view kPinnedSettings = R"(set names utf8mb4, time_zone = '+00:00', lc_messages = 'en_US',
  sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', autocommit = 1, completion_type = 0,
  sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0, sql_auto_is_null = 0,
  sql_quote_show_create = 1, group_concat_max_len = 16777216, wait_timeout = 2147483, net_read_timeout = 2147483,
  net_write_timeout = 2147483)";
constexpr std::string_view kPinnedOnMysql = "max_execution_time = 0, information_schema_stats_expiry = 0";
constexpr std::string_view kPinnedOnMariadb =
    "max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, "
    "idle_write_transaction_timeout = 0";

using ResultSet = std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)>;

std::vector<Field> fields_of(const MYSQL_FIELD* fields, unsigned count) {
  std::vector<Field> result;
  for (const MYSQL_FIELD& field : std::span(fields, count)) result.push_back({{field.name, field.name_length}});
  return result;
}

std::optional<std::string_view> take_sized_cell(ByteReader& row) {
  const uint8_t first = row.byte();
  if (first < kNullCell) return row.take(first);
  if (first == kNullCell) return std::nullopt;
  const unsigned length_bytes = first == 0xfc ? 2 : first == 0xfd ? 3 : 8;
  uint64_t length = 0;
  for (unsigned i = 0; i < length_bytes; ++i) length |= uint64_t{row.byte()} << (8 * i);
  return row.take(length);
}

}  // namespace

struct Connection::State {
  State(const std::string& url, ConnectionOptions options)
      : handle(parse_url(url), std::move(options), kConnectPatience) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    // The library would read all the rows that are left.
    if (is_streaming) handle.hang_up();
    end_rows();
  }

  Result take_result() {
    Result result;
    const ResultSet rows(mysql_store_result(handle.use()), mysql_free_result);
    if (!rows && mysql_field_count(handle.get()) != 0) handle.fail();
    result.warnings = mysql_warning_count(handle.get());
    if (!rows) {
      result.affected = mysql_affected_rows(handle.get());
      if (const char* info = mysql_info(handle.get())) result.info = info;
      return result;
    }
    result.fields = fields_of(mysql_fetch_fields(rows.get()), mysql_num_fields(rows.get()));
    while (MYSQL_ROW row = mysql_fetch_row(rows.get())) {
      const unsigned long* lengths = mysql_fetch_lengths(rows.get());
      for (size_t i = 0; i < result.fields.size(); ++i) {
        result.cells.emplace_back();
        if (row[i] != nullptr) result.cells.back().emplace(row[i], lengths[i]);
      }
    }
    return result;
  }

  // Rows are read as packets, which spares a copy of each value, so the library has to be told that they have ended.
  void end_rows() {
    if (std::exchange(is_streaming, false)) handle.get()->status = MYSQL_STATUS_READY;
  }

  Handle handle;
  size_t max_packet_bytes = 0;
  bool is_streaming = false;
  std::vector<std::optional<std::string_view>> cells;
};

Connection::Connection(const std::string& url, ConnectionOptions options)
    : state_(std::make_shared<State>(url, std::move(options))) {
  const Result facts = execute(fmt::format(
      "{}, {}; select @@max_allowed_packet, (select {} from information_schema.processlist where id = connection_id())",
      kPinnedSettings, is_mariadb() ? kPinnedOnMariadb : kPinnedOnMysql, Handle::kSessionIdentity));
  state_->max_packet_bytes = static_cast<size_t>(facts.integer(0, 0));
  state_->handle.session_identity = facts.string(0, 1);
  state_->handle.end_setup();
}

Result Connection::execute(std::string_view sql) { return std::move(execute_each(sql).back()); }

std::vector<Result> Connection::execute_each(std::string_view sql) {
  std::vector<Result> results;
  send(sql);
  receive(results);
  return results;
}

void Connection::send(std::string_view sql) {
  FANLOG_ASSERT(!state_->is_streaming);
  // The server would close the connection, which looks like an outage and would be tried again without end.
  if (state_->max_packet_bytes != 0 && sql.size() > max_statement_bytes()) {
    throw ErrorOf<ErrorKind::Denied>(Remedy("Raise it with SET GLOBAL max_allowed_packet = 1073741824"),
                                     "a statement of {} bytes is larger than the server's max_allowed_packet of {}",
                                     sql.size(), state_->max_packet_bytes);
  }
  if (mysql_send_query(state_->handle.use(), sql.data(), sql.size()) != 0) state_->handle.fail();
}

void Connection::receive(std::vector<Result>& results) {
  Handle& handle = state_->handle;
  if (mysql_read_query_result(handle.use()) != 0) handle.fail();
  while (true) {
    results.push_back(state_->take_result());
    if (mysql_more_results(handle.get()) == 0) return;
    if (mysql_next_result(handle.use()) != 0) handle.fail();
  }
}

void Connection::begin_rows(std::string_view sql) {
  send(sql);
  MYSQL* mysql = state_->handle.use();
  if (mysql_read_query_result(mysql) != 0) state_->handle.fail();
  if (mysql->field_count == 0) throw Error("a statement that was expected to return rows returned none");
  state_->is_streaming = true;
  state_->cells.resize(mysql->field_count);
}

std::optional<RowCells> Connection::next_row() {
  State& state = *state_;
  if (!state.is_streaming) return std::nullopt;
  std::string_view packet;
  try {
    packet = read_packet();
  } catch (...) {
    state.end_rows();
    throw;
  }
  // A row begins with the same byte only if its first value has 16 MiB or more.
  if (packet.size() < 9 && static_cast<uint8_t>(packet[0]) == kEndOfRows) {
    state.end_rows();
    return std::nullopt;
  }
  ByteReader row(packet);
  for (std::optional<std::string_view>& cell : state.cells) cell = take_sized_cell(row);
  return RowCells(state.cells);
}

void Connection::send_command(uint8_t command, std::string_view payload) {
  MYSQL* mysql = state_->handle.use();
  if (mysql->methods->db_command(mysql, static_cast<enum_server_command>(command),
                                 payload.empty() ? "" : payload.data(), payload.size(), 1, nullptr) != 0) {
    state_->handle.fail();
  }
}

std::string_view Connection::read_packet() {
  MYSQL* mysql = state_->handle.use();
  const unsigned long size = mysql_net_read_packet(mysql);
  if (size == 0 || size == packet_error) state_->handle.fail();
  return {reinterpret_cast<const char*>(mysql->net.read_pos), size};
}

std::optional<std::string_view> Connection::poll_packet(std::chrono::milliseconds patience) {
  if (!state_->handle.has_input(patience)) return std::nullopt;
  return read_packet();
}

void Connection::limit_silence(std::chrono::steady_clock::duration limit) { state_->handle.silence_limit = limit; }

void Connection::on_silence(std::function<void(std::chrono::steady_clock::duration)> listener) {
  state_->handle.silence_listener = std::move(listener);
}

const Url& Connection::url() const { return state_->handle.url(); }
std::string Connection::server() const { return state_->handle.server(); }
bool Connection::is_mariadb() const { return mariadb_connection(state_->handle.get()) != 0; }
int Connection::server_version() const { return static_cast<int>(mysql_get_server_version(state_->handle.get())); }
uint64_t Connection::id() const { return mysql_thread_id(state_->handle.get()); }
bool Connection::is_encrypted() const { return mysql_get_ssl_cipher(state_->handle.get()) != nullptr; }
bool Connection::in_transaction() const { return (state_->handle.get()->server_status & SERVER_STATUS_IN_TRANS) != 0; }
// The packet also holds the command's byte, and must be smaller than the limit.
size_t Connection::max_statement_bytes() const { return state_->max_packet_bytes - 2; }

}  // namespace fanlog::mysql
