#pragma once

#include <optional>
#include <string>

#include "origin/postgres/lsn.h"
#include "scheme/definition.h"
#include "support/postgres.h"

// A row that the source has logged and cannot send: its text is not valid in UTF-8, or is larger than 1 GB. Every read
// of the slot fails there, whatever has become of the row since.
namespace fanlog {

// Where the row is in the log, if such a row is the cause of `refusal`.
std::optional<Lsn> unsendable_row_at(const pg::SqlError& refusal);

// A statement for a walsender that, together with the option `binary`, has it send rows as they are stored.
constexpr const char* kSendAsStored = "set client_encoding = 'SQL_ASCII'; set wal_sender_timeout = 0";

// The server's error does not name the row's table. `walsender` is reading the slot in that way, which gets it past
// most such rows, and has `until` as the end of its work. Returns the table's oid, or 0 if that cannot be told.
uint32_t find_table_of_row(pg::Connection walsender, Lsn row, Lsn until);

// What happened, and the way on.
std::string describe_unsendable_row(const pg::SqlError& refusal, Lsn row, uint32_t table, const Catalog& catalog,
                                    const std::string& origin);

}  // namespace fanlog
