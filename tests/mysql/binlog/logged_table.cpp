#include "tests/mysql/binlog/logged_table.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "origin/mysql/binlog/compression.h"
#include "origin/mysql/binlog/group_events.h"
#include "origin/mysql/binlog/rows.h"
#include "origin/mysql/capture/dump.h"
#include "origin/mysql/capture/server_log.h"
#include "origin/mysql/values/selected.h"
#include "support/text/text.h"

namespace fanlog::test {

using namespace mysql_source;

class LoggedTable::Replay {
 public:
  explicit Replay(LoggedTable& table) : table_(table) {}

  void take(const LogEvent& event, const LogFormat& format) {
    table_.seen_.push_back(event.type);
    if (starts_group(event.type)) table_.gtids_.add(parse_group_start(event).gtid);
    if (event.type == EventType::TableMap) map_ = parse_table_map(event.body, format.is_mariadb);
    if (operation_of(event.type) && map_.database == table_.database_.name() && map_.table == "t") take_rows(event);
    if (event.type == EventType::TransactionPayload) {
      unpack_transaction(event, [&](const LogEvent& inner, bool /*is_last*/) { take(inner, format); });
    }
  }

  Rows rows() const {
    Rows rows;
    for (const auto& [key, cells] : rows_) rows.push_back(join(cells, "|"));
    return rows;
  }

 private:
  void take_rows(const LogEvent& event) {
    std::vector<size_t> columns(table_.formats_.size());
    std::iota(columns.begin(), columns.end(), 0);
    RowDecoder decoder(map_, columns, table_.formats_, table_.charsets_);
    std::string inflated;
    const RowsEvent changes = RowsEvent::parse(event, inflated);
    const auto key_of = [](const std::vector<Cell>& row) { return std::stoi(std::string(row.front().bytes)); };
    for (ByteReader reader(changes.rows); !reader.done();) {
      decoder.take(changes, reader);
      if (decoder.after().empty()) {
        rows_.erase(key_of(decoder.before()));
        continue;
      }
      std::vector<std::string>& row = rows_[key_of(decoder.before().empty() ? decoder.after() : decoder.before())];
      row.resize(columns.size() - 1);
      for (size_t i = 1; i < columns.size(); ++i) {
        const Cell cell = decoder.after()[i];
        if (!cell.is_unchanged()) row[i - 1] = cell.is_null() ? "NULL" : cell.bytes;
      }
    }
  }

  LoggedTable& table_;
  TableMap map_;
  std::map<int, std::vector<std::string>> rows_;
};

LoggedTable::LoggedTable(const std::string& columns)
    : database_(MysqlServer::shared().create_database()),
      connection_(database_.url()),
      charsets_([this](const std::string& query) { return connection_.execute(query).string(); }),
      start_(logged_gtids(connection_)) {
  run(fmt::format("CREATE TABLE t (id INT PRIMARY KEY, {})", columns));
  connection_.execute("SET character_set_results = binary");
  const mysql::Result described = connection_.execute(
      "SELECT column_name, column_type, character_set_name FROM information_schema.columns "
      "WHERE table_schema = database() AND table_name = 't' ORDER BY ordinal_position");
  for (int row = 0; row < described.rows(); ++row) {
    names_.push_back(described.string(row, 0));
    formats_.push_back(format_of(described.text(row, 1), described.text(row, 2)));
  }
}

void LoggedTable::run(const std::string& statements) const {
  database_.sql("SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'; " + statements);
}

LoggedTable::Rows LoggedTable::from_log() {
  const auto end = static_cast<uint32_t>(read_log_status(connection_).end.size);
  Dump dump = Dump::after(std::make_unique<mysql::Connection>(database_.url()), start_);
  gtids_ = start_;
  Replay replay(*this);
  for (;;) {
    const std::optional<LogEvent> event = dump.poll(std::chrono::seconds(60));
    if (!event) throw Error("the dump is silent");
    replay.take(*event, dump.format());
    if (event->end == end) return replay.rows();
  }
}

LoggedTable::Rows LoggedTable::from_select() {
  std::vector<std::string> expressions;
  for (size_t i = 1; i < names_.size(); ++i) {
    expressions.push_back(select_expression(formats_[i].form, mysql::quote_name(names_[i])));
  }
  const mysql::Result result =
      connection_.execute(fmt::format("SELECT {} FROM t ORDER BY id", join(expressions, ", ")));
  Rows rows;
  for (int row = 0; row < result.rows(); ++row) {
    std::vector<std::string> cells;
    for (int column = 0; column < result.columns(); ++column) {
      const ValueFormat& format = formats_[static_cast<size_t>(column) + 1];
      Charset* charset = format.form == Form::Text ? &charsets_.named(format.charset) : nullptr;
      std::string buffer;
      cells.emplace_back(result.is_null(row, column)
                             ? "NULL"
                             : format_selected(format.form, charset, result.text(row, column), buffer));
    }
    rows.push_back(join(cells, "|"));
  }
  return rows;
}

bool LoggedTable::has_seen(EventType type) const { return std::ranges::find(seen_, type) != seen_.end(); }

}  // namespace fanlog::test
