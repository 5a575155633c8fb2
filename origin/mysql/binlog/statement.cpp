#include "origin/mysql/binlog/statement.h"

#include "origin/mysql/binlog/compression.h"
#include "origin/mysql/values/packed_reader.h"

namespace fanlog::mysql_source {
namespace {

void skip_database_names(ByteReader& reader) {
  constexpr uint8_t kTooManyToList = 254;
  const uint8_t count = reader.byte();
  for (int left = count == kTooManyToList ? 0 : count; left > 0; --left) reader.zero_terminated();
}

void read_option_bits(uint32_t bits, Statement& statement) {
  constexpr uint32_t kExplicitTimestampDefaults = 1U << 24U;
  constexpr uint32_t kNoForeignKeyChecks = 1U << 26U;
  statement.checks_foreign_keys = (bits & kNoForeignKeyChecks) == 0;
  if (statement.is_mariadb && statement.server_version >= 101000) {
    statement.has_explicit_timestamp_defaults = (bits & kExplicitTimestampDefaults) != 0;
  }
}

// A setting has a code and no length, so nothing can be read after one that is not known. The servers write them in the
// order of their introduction, which puts all that matter here first. Returns false at such a one.
bool read_session_setting(ByteReader& reader, Statement& statement) {
  switch (reader.byte()) {
    case 0:
      read_option_bits(take_little<uint32_t>(reader), statement);
      return true;
    case 1:
      statement.sql_mode = take_little<uint64_t>(reader);
      return true;
    case 3:  // The steps of AUTO_INCREMENT.
      reader.take(4);
      return true;
    case 4:
      statement.client_collation = take_little<uint16_t>(reader);
      statement.connection_collation = take_little<uint16_t>(reader);
      statement.server_collation = take_little<uint16_t>(reader);
      return true;
    case 5:
      statement.time_zone = reader.take(reader.byte());
      return true;
    case 6:  // The catalog.
      reader.take(reader.byte());
      return true;
    case 7:  // The language of dates.
      reader.take(2);
      return true;
    case 8:
      statement.database_collation = take_little<uint16_t>(reader);
      return true;
    case 9:  // The tables of an update.
      reader.take(8);
      return true;
    case 11:  // The user and the host.
      reader.take(reader.byte());
      reader.take(reader.byte());
      return true;
    case 12:
      skip_database_names(reader);
      return true;
    case 13:
    case 128:
      statement.time += take_little<uint32_t>(reader, 3);
      return true;
    case 16:
      statement.has_explicit_timestamp_defaults = reader.byte() != 0;
      return true;
    case 17:  // The transaction of an atomic statement of DDL.
      reader.take(8);
      return true;
    case 18:
      statement.utf8mb4_collation = take_little<uint16_t>(reader);
      return true;
    default:
      return false;
  }
}

}  // namespace

Statement parse_statement(const LogEvent& event, const LogFormat& format) {
  Statement statement{.is_thread_specific = (event.flags & LogEvent::kThreadSpecific) != 0,
                      .time = int64_t{event.time} * 1'000'000,
                      .server_version = format.server_version,
                      .is_mariadb = format.is_mariadb};
  ByteReader reader(event.body);
  // These are the session's id and the statement's duration.
  reader.take(2 * sizeof(uint32_t));
  const uint8_t database_size = reader.byte();
  statement.error_code = take_little<uint16_t>(reader);
  ByteReader settings(reader.take(take_little<uint16_t>(reader)));
  while (!settings.done() && read_session_setting(settings, statement)) {
  }
  statement.database = reader.take(database_size);
  reader.byte();
  if (event.type == EventType::CompressedQuery) {
    inflate_mariadb(reader.rest(), statement.text);
  } else {
    statement.text = reader.rest();
  }
  return statement;
}

}  // namespace fanlog::mysql_source
