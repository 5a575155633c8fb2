#pragma once

#include <cstdint>
#include <string>

#include "origin/mysql/binlog/gtid.h"
#include "origin/mysql/binlog/log_event.h"

// A group is what the log has under one GTID: a transaction, a statement of DDL, or one half of an XA transaction.
namespace fanlog::mysql_source {

struct GroupStart {
  Gtid gtid;
  // Microseconds since 1970. MySQL gives the time of the commit on the first server, and MariaDB only whole seconds.
  int64_t time = 0;
  // Whether several statements may follow. On MySQL only a later BEGIN says so.
  bool is_transaction = false;
  // These two are MariaDB's. The first marks the half of an XA transaction that has its rows. The second marks the
  // start or the failure of an ALTER that is logged in two phases, either of which changes nothing.
  bool prepares_xa = false;
  bool is_void = false;
};

inline bool starts_group(EventType type) {
  return type == EventType::Gtid || type == EventType::TaggedGtid || type == EventType::MariaDbGtid;
}
GroupStart parse_group_start(const LogEvent& event);

// Ends the group with an XA transaction's rows.
struct XaPrepare {
  // If this is set, the transaction commits here.
  bool is_one_phase = false;
  // As XA COMMIT and XA ROLLBACK spell it in the log, in lower case.
  std::string xid;
};
XaPrepare parse_xa_prepare(const LogEvent& event);

// An XA transaction's name as the log's statements spell it, in lower case.
std::string xid_text(std::string_view global, std::string_view branch, int64_t format);

}  // namespace fanlog::mysql_source
