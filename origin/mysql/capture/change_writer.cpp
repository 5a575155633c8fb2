// Any session may log less than whole rows, and a table may hold a value that has no text. Halting the stream for that
// would hold up every other table. So the one table is loaded again, and if the value is still there, its load fails
// and names it.

#include "origin/mysql/capture/change_writer.h"

#include <algorithm>

#include "origin/mysql/capture/unfollowable.h"
#include "origin/mysql/ddl/lineage.h"
#include "origin/stream/live_writer.h"
#include "support/log.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

// The server takes a new number whenever it opens a table anew.
constexpr size_t kMostKeptMaps = 2048;
constexpr const char* kPartialRow = "a session logged only a part of a row, as its binlog_row_image was not FULL";

// The rest of a statement may hold values that a rule keeps from other nodes.
std::string first_word(std::string_view text) {
  text = ascii::trim(text);
  const auto end =
      std::ranges::find_if(text, [](char letter) { return (letter | 0x20) < 'a' || (letter | 0x20) > 'z'; });
  return end == text.begin() ? "a statement" : fmt::format("{:.20} ...", std::string(text.begin(), end));
}

std::vector<std::pair<size_t, size_t>> computed_cells(const NativeTable& table) {
  std::vector<std::pair<size_t, size_t>> cells;
  for (size_t cell = 0; cell < table.columns.size(); ++cell) {
    for (const ColumnId input : columns_read_by(table.columns[cell], table)) {
      cells.emplace_back(cell, table.column(input) - table.columns.data());
    }
  }
  return cells;
}

// A partial image of an update may leave a virtual column out though its value has changed.
bool hides_computed_change(const RowDecoder& row, const std::vector<std::pair<size_t, size_t>>& computed_from) {
  return std::ranges::any_of(computed_from, [&](const auto& cells) {
    const auto& [computed, input] = cells;
    return row.after()[computed].is_unchanged() && !row.after()[input].is_unchanged() &&
           row.after()[input] != row.before()[input];
  });
}

}  // namespace

void ChangeWriter::write(const LogEvent& event, const LogFormat& format, BinlogPlace place) {
  if (event.type == EventType::TableMap) return note_map(event, format);
  if (operation_of(event.type)) return write_rows(event);
  Statement statement = parse_statement(event, format);
  statement.place = place;
  write_statement(std::move(statement));
}

void ChangeWriter::note_map(const LogEvent& event, const LogFormat& format) {
  MappedTable& table = tables_[table_number_of(event)];
  if (table.body == event.body) return;
  try {
    table = {std::string(event.body), parse_table_map(event.body, format.is_mariadb)};
  } catch (const Error& flaw) {
    throw Unfollowable("an event that cannot be read ({})", flaw.cause());
  }
}

void ChangeWriter::bind(MappedTable& table) {
  table.binding = catalog_.bind(table.map, live_);
  table.generation = live_.generation();
  table.decoder.reset();
}

void ChangeWriter::write_rows(const LogEvent& event) {
  const auto found = tables_.find(table_number_of(event));
  if (found == tables_.end()) {
    // MariaDB may end a statement with an event that has no table and no rows.
    std::string none;
    if (RowsEvent::parse(event, none).rows.empty()) return;
    throw Unfollowable("rows without a table map");
  }
  MappedTable& table = found->second;
  if (table.generation != live_.generation()) bind(table);
  const TableBinding& binding = table.binding;
  const auto is_sent = [&] {
    return binding.table != 0 && !reloaded_.contains(binding.table) && !live_.router(binding.table).routes().empty();
  };
  if (!binding.has_cascades && !is_sent()) return;
  std::string inflated;
  const RowsEvent rows = RowsEvent::parse(event, inflated);
  if (binding.table == 0) {
    if (rows.checks_foreign_keys && rows.operation != Operation::Insert)
      catalog_.pass_over(table.map, rows.operation, live_);
    return;
  }
  const std::string failure = route_rows(table, rows);
  if (table.decoder) table.decoder->release();
  if (failure.empty()) return;
  reload(table, failure);
  if (binding.has_cascades) catalog_.lose_cascades(binding.table, live_);
}

// Before 10.1, MariaDB stored fractions of seconds in a way of its own, whose size the log does not tell.
void ChangeWriter::make_decoder(MappedTable& table) {
  const TableBinding& binding = table.binding;
  if (!table.map.is_full) throw UnreadableValue("it was logged while binlog_row_metadata was not FULL");
  for (const Column& column : live_.scheme().catalog.table(binding.table)->columns) {
    const auto is_in_old_format = [&](const LoggedColumn& logged) {
      using enum LoggedType;
      return (logged.type == OldTime || logged.type == OldDateTime || logged.type == OldTimestamp) &&
             logged.name == column.name;
    };
    if (column.details.scale.value_or(0) > 0 && std::ranges::any_of(table.map.columns, is_in_old_format)) {
      throw UnreadableValue("column {} has the format of MariaDB 5.3, which ALTER TABLE ... FORCE replaces",
                            column.name);
    }
  }
  table.computed_from =
      computed_cells(mysql::decode_native_table(live_.scheme().catalog.tables().at(binding.table)->native));
  table.decoder.emplace(table.map, binding.logged_columns, binding.formats, charsets_);
}

std::string ChangeWriter::route_rows(MappedTable& table, const RowsEvent& event) {
  const TableId id = table.binding.table;
  TableRouter* router = table.binding.has_cascades ? nullptr : &live_.router(id);
  for (ByteReader rows(event.rows); !rows.done();) {
    try {
      if (!table.decoder) make_decoder(table);
      table.decoder->take(event, rows);
    } catch (const Error& flaw) {
      if (flaw.kind() != ErrorKind::Failure) throw;
      return std::string(flaw.cause());
    }
    const RowDecoder& row = *table.decoder;
    if (!row.is_whole() && event.operation == Operation::Update && hides_computed_change(row, table.computed_from)) {
      return kPartialRow;
    }
    try {
      if (router != nullptr) {
        router->route(event.operation, row.before(), row.after(), live_.lane());
      } else {
        catalog_.route(id, event.operation, row.before(), row.after(), event.checks_foreign_keys, live_);
      }
    } catch (const Error& refusal) {
      if (row.is_whole() || refusal.kind() != ErrorKind::Failure) throw;
      return kPartialRow;
    }
  }
  return "";
}

void ChangeWriter::reload(const MappedTable& table, const std::string& reason) {
  if (!reloaded_.insert(table.binding.table).second) return;
  log::warning("the sinks load {}.{} again, as a change of it cannot be sent: {}", table.map.database, table.map.table,
               reason);
  live_.put_event(SchemeChange{.change = {.rewritten = {table.binding.table}}});
}

void ChangeWriter::reload_all() {
  SchemeChange reload;
  for (const auto& [id, definition] : live_.scheme().catalog.tables()) reload.change.rewritten.push_back(id);
  if (!reload.change.empty()) live_.put_event(reload);
}

void ChangeWriter::write_statement(Statement statement) {
  const bool is_ascii =
      std::ranges::all_of(statement.text, [](char byte) { return static_cast<uint8_t>(byte) < 0x80; });
  if (!is_ascii && statement.client_collation != 0) {
    Charset& charset = charsets_.of_collation(statement.client_collation);
    statement.is_verbatim = charset.is_verbatim(statement.text);
    try {
      std::string utf8;
      charset.append_utf8(utf8, statement.text);
      statement.text = std::move(utf8);
    } catch (const UnreadableValue& flaw) {
      log::debug("a statement is left in its own character set: {}", flaw.what());
    }
  }
  if (catalog_.apply_statement(statement, live_) == LogCatalog::Effect::ChangesRows) {
    throw Unfollowable(Remedy("Have every session keep binlog_format = ROW"),
                       "a change in statement format ({}{}{}), which does not say which rows it changed",
                       first_word(statement.text), statement.database.empty() ? "" : " in ", statement.database);
  }
}

void ChangeWriter::end_transaction() {
  reloaded_.clear();
  if (tables_.size() > kMostKeptMaps) tables_.clear();
}

}  // namespace fanlog::mysql_source
