#pragma once

#include <string>

#include "origin/source_options.h"
#include "support/postgres/connection.h"

// The tables and functions that a source gets once a sink has `writes`, and the rights that the origin then needs.
namespace fanlog::pg_source {

// Makes or updates them if the role may, and otherwise throws an Error with the remedy unless it can use them.
void install_write_objects(pg::Connection& source, const std::string& origin);

// The part of the administrator's script that makes them, and grants them to the connection's role.
std::string write_objects_script(pg::Connection& source);

// Adds what keeps the origin from applying the `writes` of its sinks.
void check_writes(pg::Connection& source, const Catalog& catalog, const Topology& topology, const std::string& origin,
                  SourceFindings& findings);

// Moves the heads of the origin's ledger into its folder, and removes the ledger. If it is set up again, it then still
// knows what it had applied of the sinks that have yet to hear so.
void put_ledger_away(pg::Connection& source, const SourceOptions& options);

}  // namespace fanlog::pg_source
