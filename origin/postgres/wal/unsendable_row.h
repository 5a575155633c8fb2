#pragma once

#include <optional>
#include <set>
#include <string>

#include "origin/postgres/wal/lsn.h"
#include "support/postgres/connection.h"

// A row that the source has logged and cannot send: its text is not valid in UTF-8, or is larger than 1 GB. Every read
// of the slot fails there, whatever has become of the row since.
namespace fanlog::pg_source {

// Where the row is in the log, if such a row is the cause of `refusal`.
std::optional<Lsn> unsendable_row_at(const pg::SqlError& refusal);

// A statement for a walsender that, together with the option `binary`, has it send rows as they are stored.
constexpr const char* kSendAsStored = "set client_encoding = 'SQL_ASCII'; set wal_sender_timeout = 0";

struct UnsendableRow {
  Lsn position = 0;
  // Why it cannot be sent, in words that quote none of it.
  std::string reason;
  // The oid of its table, or 0 if that cannot be told.
  uint32_t table = 0;
  // The remaining fields describe the row's transaction, and are known only if this one is not 0.
  Lsn commit_end = 0;
  uint32_t transaction = 0;
  std::set<uint32_t> changed_tables;
  bool has_messages = false;
};

// Finds the row's table and transaction, which the server's error does not name. `walsender` must have been started
// with RowFormat::AsStored, which gets it past most such rows. The search ends at `until` at the latest.
UnsendableRow examine_row(const pg::SqlError& refusal, pg::Connection walsender, Lsn until);

}  // namespace fanlog::pg_source
