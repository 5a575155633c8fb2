#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "origin/postgres/ddl_capture.h"
#include "origin/postgres/slot_name.h"
#include "origin/postgres/wal/lsn.h"
#include "support/postgres/connection.h"
#include "topology/file.h"

// An origin's slot and publication, and what the source must offer for them.
namespace fanlog::pg_source {

struct Slot {
  Lsn restart = 0;
  Lsn confirmed = 0;
  bool is_ours = false;
  bool is_lost = false;
  // Why it is lost, as PostgreSQL 17 and later say. It is empty on older servers.
  std::string invalidation_reason;
};
std::optional<Slot> find_slot(pg::Connection& source, const std::string& name);

Lsn flushed_lsn(pg::Connection& source);

// Tells this database from any other, also in another cluster.
std::string source_identity(pg::Connection& source);

// Empty unless the origin's sessions are read-only.
std::string read_only_obstacle(pg::Connection& source);

// Whether the role may call the functions that are installed for origins.
bool may_call_functions(pg::Connection& source);

// What keeps the origin from working, each with its remedy. Changes nothing.
std::vector<std::string> obstacles(pg::Connection& source, const std::string& name, const std::string& origin);

// Takes the origin's lock for as long as the connection lives. The slot alone would not do: it is free between bulk
// reads.
bool try_lock_origin(pg::Connection& source, const std::string& name);

// Installs or updates Fanlog's functions, and the event triggers if `ddl` wants them and the role may. Returns whether
// the origin must poll.
bool prepare_capture(pg::Connection& source, const std::string& origin, DdlCapture ddl);

// Comes after `prepare_capture`, and makes what is missing of the replica identities, publication and slot, in the
// order that keeps the application's statements working. Calls `wait` with the reason whenever it has to try a step
// again.
void set_up_source(pg::Connection& source, const std::string& name, const Rules& rules, bool polls,
                   const std::function<void(const std::string&)>& wait);

// Removes the slot and the publication, and with the last origin's all else. A role that does not own them removes only
// the slot.
void tear_down_source(pg::Connection& source, const std::string& name);

}  // namespace fanlog::pg_source
