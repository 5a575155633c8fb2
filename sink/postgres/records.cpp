#include "sink/postgres/records.h"

#include <utility>

#include "sink/sql/format_check.h"
#include "support/bytes.h"
#include "support/formats.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

bool is_installed(Connection& connection) {
  return connection.execute("select to_regclass('fanlog.sink') is not null").boolean();
}

std::string bytes_literal(const std::optional<std::string>& bytes) {
  return bytes ? fmt::format("'\\x{}'", to_hex(*bytes)) : "null";
}

}  // namespace

void Records::install(Connection& connection, const std::string& sink) {
  if (!is_installed(connection)) {
    connection.execute(R"(
      create table fanlog.sink (name text collate "C" primary key, format integer not null);
      create table fanlog.sink_record (
        sink text collate "C", key text collate "C", value bytea not null, primary key (sink, key)))");
  }
  const Result format = connection.execute("select format from fanlog.sink where name = $1", {sink});
  if (format.rows() == 0) {
    connection.execute("insert into fanlog.sink values ($1, $2)", {sink, std::to_string(kTargetFormat)});
  } else {
    sql::require_known_format(fmt::format("the target's records of sink {}", sink), format.integer());
  }
}

void Records::remove(Connection& connection, const std::string& sink) {
  if (!is_installed(connection)) return;
  connection.execute("delete from fanlog.sink_record where sink = $1", {sink});
  connection.execute("delete from fanlog.sink where name = $1", {sink});
  if (connection.execute("select from fanlog.sink").rows() == 0) {
    // After an upgrade, the tables of conflicts belong to the role whose sink started first. They are empty by now.
    connection.execute(R"(
      drop table fanlog.sink_record, fanlog.sink;
      do $$ begin
        drop table if exists fanlog.sink_conflict, fanlog.sink_conflict_count;
      exception when insufficient_privilege then null;
      end $$)");
  }
}

std::map<std::string, std::string> Records::read() {
  write();
  const Result found = session_.connection().execute(
      "select key, encode(value, 'hex') from fanlog.sink_record where sink = $1", {sink_});
  std::map<std::string, std::string> records;
  for (int row = 0; row < found.rows(); ++row) records[found.string(row, 0)] = from_hex(found.text(row, 1));
  return records;
}

void Records::write() {
  for (const auto& [key, value] : unwritten_) {
    if (value) {
      const std::string& put = session_.prepare(
          {"text", "text", "bytea"},
          "insert into fanlog.sink_record values ($1, $2, $3) on conflict (sink, key) do update set value = $3");
      session_.defer(
          fmt::format("execute {}({}, {}, {})", put, quote_text(sink_), quote_text(key), bytes_literal(value)));
    } else {
      session_.defer(fmt::format("delete from fanlog.sink_record where sink = {} and key = {}", quote_text(sink_),
                                 quote_text(key)));
    }
  }
  unwritten_.clear();
}

// A mismatch makes the value NULL, so the server itself stops before the COMMIT of the same round trip. ON CONFLICT
// needs the primary key, which a dump brings back only after the rows of all tables.
void Records::replace(const std::string& key, const std::optional<std::string>& former, const std::string& value) {
  write();
  const std::string& statement = session_.prepare({"text", "text", "bytea", "bytea"}, R"(
      insert into fanlog.sink_record as stored
      select $1, $2, case when $4 is null or exists (select from fanlog.sink_record where sink = $1 and key = $2) then $3 end
      on conflict (sink, key) do update set value = case when stored.value = $4 then $3 end)");
  session_.defer(fmt::format("execute {}({}, {}, {}, {})", statement, quote_text(sink_), quote_text(key),
                             bytes_literal(value), bytes_literal(former)));
}

// While a reader holds an old snapshot, every former version of the record stays, and a search by key passes them all.
// So the row is found by its place where that is known. The primary key is named for the same reason as in `replace`.
void Records::commit_after(std::vector<Statement> statements, const std::string& key, const std::string& former,
                           const std::string& value) {
  const auto replace_where = [](std::string_view condition) {
    return fmt::format(
        "with written as (update fanlog.sink_record set value = $1 where value = $2 and {} and "
        "'fanlog.sink_record_pkey'::regclass is not null returning ctid) "
        "select coalesce((table written)::text, 'Fanlog''s position has moved')::tid",
        condition);
  };
  static const std::string by_place = replace_where("ctid = $3");
  static const std::string by_key = replace_where("sink = $3 and key = $4");
  FANLOG_ASSERT(unwritten_.empty());
  if (std::exchange(last_value_, {}) == former) {
    statements.push_back({&by_place, {Parameter::borrowed(value), Parameter::borrowed(former), last_place_}});
  } else {
    statements.push_back({&by_key, {Parameter::borrowed(value), Parameter::borrowed(former), sink_, key}});
  }
  last_place_ = session_.connection().execute_atomically(statements).string();
  last_value_ = value;
}

bool Records::is_failed_replace(const SqlError& error) {
  return error.sqlstate() == "23502" && error.schema() == "fanlog" && error.table() == "sink_record";
}

std::string Records::touch() const {
  return fmt::format(
      "insert into fanlog.sink values ({}, {}) on conflict (name) do update set format = excluded.format",
      quote_text(sink_), kTargetFormat);
}

}  // namespace fanlog::pg
