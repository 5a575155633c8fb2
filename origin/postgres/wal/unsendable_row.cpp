#include "origin/postgres/wal/unsendable_row.h"

#include <charconv>

namespace fanlog::pg_source {
namespace {

bool is_about_encoding(const pg::SqlError& refusal) {
  return refusal.sqlstate() == "22021" || refusal.sqlstate() == "22P05";
}

bool is_about_size(const pg::SqlError& refusal) {
  return refusal.sqlstate() == "54000" || std::string_view(refusal.what()).starts_with("invalid memory alloc request");
}

// Takes in a message of pgoutput. True if it ends the row's transaction.
bool follow(ByteReader message, Lsn position, UnsendableRow& row) {
  const uint8_t kind = message.byte();
  if (kind == 'B') {
    message.take(sizeof(Lsn) + sizeof(int64_t));
    row = {.position = row.position, .reason = row.reason, .transaction = message.big_endian<uint32_t>()};
  } else if (kind == 'I' || kind == 'U' || kind == 'D') {
    const auto table = message.big_endian<uint32_t>();
    row.changed_tables.insert(table);
    if (position == row.position) row.table = table;
  } else if (kind == 'T') {
    message.take(sizeof(uint32_t) + 1);  // the number of tables, and the statement's options
    while (!message.done()) row.changed_tables.insert(message.big_endian<uint32_t>());
  } else if (kind == 'M') {
    row.has_messages = true;
  } else if (kind == 'C' && row.table != 0) {
    message.take(1 + sizeof(Lsn));
    row.commit_end = message.big_endian<Lsn>();
  }
  return row.commit_end != 0;
}

}  // namespace

// The context may be in any language, but it names the plugin, and its last slash is in the position.
std::optional<Lsn> unsendable_row_at(const pg::SqlError& refusal) {
  const std::string_view context = refusal.context();
  const size_t slash = context.rfind('/');
  if (!is_about_encoding(refusal) && !is_about_size(refusal)) return std::nullopt;
  if (slash == std::string_view::npos || context.find("pgoutput") == std::string_view::npos) return std::nullopt;
  const std::string_view before = context.substr(0, slash);
  uint64_t high = 0;
  uint64_t low = 0;
  std::from_chars(before.begin() + (before.find_last_not_of("0123456789ABCDEF") + 1), before.end(), high, 16);
  std::from_chars(context.begin() + slash + 1, context.end(), low, 16);
  return Lsn((high << 32U) | low);
}

UnsendableRow examine_row(const pg::SqlError& refusal, pg::Connection walsender, Lsn until) {
  UnsendableRow row{.position = unsendable_row_at(refusal).value_or(0),
                    .reason = is_about_size(refusal) ? "it is over 1 GB as text" : "it has text with no form in UTF-8"};
  // The source describes a table just before its first row. That identifies the table even if the row is too large to
  // be sent in binary too.
  uint32_t just_described = 0;
  try {
    while (const std::optional<std::string_view> message = walsender.get_copy()) {
      ByteReader reader(*message);
      const bool has_data = reader.byte() == 'w';
      const auto position = reader.big_endian<Lsn>();
      if (position > until || (position == until && !has_data)) break;
      if (!has_data) continue;
      reader.take(2 * sizeof(uint64_t));
      if (follow(reader, position, row)) break;
      just_described = reader.byte() == 'R' ? reader.big_endian<uint32_t>() : 0;
    }
  } catch (const pg::SqlError& second_refusal) {
    if (unsendable_row_at(second_refusal) == row.position) row.table = just_described;
  }
  return row;
}

}  // namespace fanlog::pg_source
