#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sink/target/target.h"
#include "support/postgres/connection.h"

// What comes before a sink may write to a database: a connection, rights and locks.
namespace fanlog::pg {

Connection connect_sink(const TargetOptions& options);

struct Obstacle {
  // It says what is wrong, and what to do about it.
  Error error;
  // Whether it may pass by itself, as when a standby is promoted.
  bool passing = false;
};
// Finds what would keep the sink from running. It changes nothing and takes no lock.
std::vector<Obstacle> find_obstacles(Connection& connection, const std::string& sink);
// Says what the sink can do without, and at what price.
std::vector<std::string> find_advice(Connection& connection);
// Says so if the server's limits leave the role no room for this many connections beside its main one.
std::optional<std::string> advise_on_connections(Connection& connection, uint32_t apply_connections);
// Returns the grants that the connection's role needs, as a script for psql.
std::string setup_script(Connection& connection, const std::string& sink);

// Keeps other instances of the sink out for as long as the connection lasts. Throws Unavailable if one is running.
void lock_sink(Connection& connection, const std::string& sink);

// Until the transaction ends, `lock_sink` waits.
void lock_side_transaction(Connection& connection, const std::string& sink);

// Between these, no other sink creates or drops the objects that sinks share.
void lock_shared_objects(Connection& connection);
void unlock_shared_objects(Connection& connection);

bool has_own_schema(Connection& connection);
void create_own_schema(Connection& connection);
void drop_own_schema_if_empty(Connection& connection);

}  // namespace fanlog::pg
