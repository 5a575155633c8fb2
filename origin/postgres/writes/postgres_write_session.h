#pragma once

#include <functional>
#include <memory>
#include <string>

#include "origin/writes/write_session.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// The note of a commit is a logical message with this prefix.
constexpr const char* kWriteNotePrefix = "fanlog_writes";

// It writes as any session of its role does, so the source's triggers and foreign keys act. `source_ids` gives the
// stream's present `EpochStart::source_ids`.
std::unique_ptr<WriteSession> open_write_session(pg::Connection source, const std::string& origin,
                                                 std::function<std::string()> source_ids);

}  // namespace fanlog::pg_source
