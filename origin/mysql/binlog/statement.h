#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "origin/mysql/binlog/log_event.h"
#include "scheme/binlog_position.h"

namespace fanlog::mysql_source {

// A statement in the binary log, with the settings of the session that ran it.
struct Statement {
  // Capture converts it to UTF-8. Bytes that are no text, as in a binary literal, may be left as they were.
  std::string text;
  // False if the text had bytes outside ASCII and another character set than UTF-8. A literal with an introducer, or
  // for a binary column, has then lost its bytes.
  bool is_verbatim = true;
  // The session's default database, which may be empty.
  std::string database;
  // The server's own bits, such as 4 for ANSI_QUOTES and 1 << 20 for NO_BACKSLASH_ESCAPES.
  uint64_t sql_mode = 0;
  // These are ids of collations, or 0 where the event has none.
  uint32_t client_collation = 0;
  uint32_t connection_collation = 0;
  uint32_t server_collation = 0;
  uint32_t database_collation = 0;
  // MySQL's default_collation_for_utf8mb4.
  uint32_t utf8mb4_collation = 0;
  // The session's explicit_defaults_for_timestamp, if the event tells it.
  std::optional<bool> has_explicit_timestamp_defaults;
  // Empty unless the statement made use of it.
  std::string time_zone;
  bool checks_foreign_keys = true;
  // Whether it made use of a temporary table.
  bool is_thread_specific = false;
  // Not 0 if the statement failed on the source after it had changed something.
  uint16_t error_code = 0;
  // Microseconds since 1970.
  int64_t time = 0;
  // The version of the server that wrote the log, as in a version comment: 80403 for 8.4.3.
  uint32_t server_version = 0;
  bool is_mariadb = false;
  // Where its transaction begins.
  BinlogPlace place;
};

// Reads a Query or a CompressedQuery. The text is left in the client's character set, and `place` is not set.
Statement parse_statement(const LogEvent& event, const LogFormat& format);

}  // namespace fanlog::mysql_source
