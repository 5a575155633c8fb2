#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "origin/postgres/slot_name.h"
#include "origin/source.h"
#include "origin/source_options.h"

// PostgreSQL as a source. This is the only header of the folder that the rest of the program needs.
namespace fanlog::pg_source {

// It does not connect yet.
std::unique_ptr<Source> open_source(const SourceOptions& options);

// It changes nothing, and throws Unavailable if the source cannot be reached.
SourceFindings check_source(const SourceOptions& options, const Topology& topology);

// What an administrator runs through psql for an origin whose role is no superuser. The script installs Fanlog's
// functions and event triggers, and grants the role what it needs to do the rest through them.
std::string setup_script(const SourceOptions& options);

// Removes all that the origin put into the source, as far as its role may. Its next run starts from a new slot, and has
// every sink load again.
void tear_down(const SourceOptions& options);

// A script for an administrator that removes what `tear_down` had to leave. It is empty if that is nothing.
std::string teardown_script(const SourceOptions& options);

// Connects to the database of a node that is no origin now, for a role swap.
std::unique_ptr<StandbySession> connect_as_standby(const SourceOptions& options, const std::stop_token& stop);

// Where the last commit before a frame's source position ended, as PostgreSQL spells it.
std::string last_commit_text(const SourcePosition& position);

}  // namespace fanlog::pg_source
