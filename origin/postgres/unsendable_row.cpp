#include "origin/postgres/unsendable_row.h"

#include <charconv>

namespace fanlog {
namespace {

bool is_about_encoding(const pg::SqlError& refusal) {
  return refusal.sqlstate() == "22021" || refusal.sqlstate() == "22P05";
}

bool is_about_size(const pg::SqlError& refusal) {
  return refusal.sqlstate() == "54000" || std::string_view(refusal.what()).starts_with("invalid memory alloc request");
}

}  // namespace

// The context may be in any language, but it names the plugin, and its last slash is in the position.
std::optional<Lsn> unsendable_row_at(const pg::SqlError& refusal) {
  const std::string_view context = refusal.context();
  const size_t slash = context.rfind('/');
  if (!is_about_encoding(refusal) && !is_about_size(refusal)) return std::nullopt;
  if (slash == std::string_view::npos || context.find("pgoutput") == std::string_view::npos) return std::nullopt;
  const std::string_view before = context.substr(0, slash);
  Lsn high = 0;
  Lsn low = 0;
  std::from_chars(before.begin() + (before.find_last_not_of("0123456789ABCDEF") + 1), before.end(), high, 16);
  std::from_chars(context.begin() + slash + 1, context.end(), low, 16);
  return (high << 32U) | low;
}

uint32_t find_table_of_row(pg::Connection walsender, Lsn row, Lsn until) {
  // A table is described just before its first row.
  uint32_t just_described = 0;
  try {
    while (const std::optional<std::string_view> message = walsender.get_copy()) {
      ByteReader reader(*message);
      const bool has_data = reader.byte() == 'w';
      const auto position = reader.big_endian<Lsn>();
      if (position >= until) break;
      if (!has_data) continue;
      reader.take(2 * sizeof(uint64_t));
      const uint8_t kind = reader.byte();
      if (position == row && (kind == 'I' || kind == 'U' || kind == 'D')) return reader.big_endian<uint32_t>();
      just_described = kind == 'R' ? reader.big_endian<uint32_t>() : 0;
    }
  } catch (const pg::SqlError& refusal) {
    if (unsendable_row_at(refusal) == row) return just_described;
  }
  return 0;
}

std::string describe_unsendable_row(const pg::SqlError& refusal, Lsn row, uint32_t table, const Catalog& catalog,
                                    const std::string& origin) {
  std::string name = table == 0 ? "a table" : fmt::format("the table with the oid {}", table);
  for (const auto& [id, definition] : catalog.tables()) {
    if (definition->table->source_id == table) name = definition->table->name.text();
  }
  return fmt::format(
      "the source cannot send a row of {} at {} in its log, as {}. Correct or delete the row, or exclude the table. "
      "The log keeps the row, so then stop the origin, run `fanlog teardown {}` and start it: every sink loads its "
      "tables again",
      name, lsn_text(row), is_about_size(refusal) ? "it is over 1 GB as text" : "it has text with no form in UTF-8",
      origin);
}

}  // namespace fanlog
