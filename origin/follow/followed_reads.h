#pragma once

#include <memory>

#include "origin/follow/follow_state.h"
#include "origin/load/table_reader.h"
#include "relay/control/report.h"

// Loads and audits of a view with a `follow` read the origin's own rows, and not the source. Only those are known to be
// of one point in the stream together with their parents, and they cost the source nothing.
namespace fanlog {

// Leaves those of a table's views that one read can serve: all that follow the same key as the first, or like it none.
void keep_views_of_one_read(Routing::Views& views);

// Takes the requests out of the reports that have to wait for an index.
void withhold_waiting_loads(const FollowState& state, std::vector<NodeReport>& reports);

// Reads, in one range, the rows that any of `views` keeps, each with the extra cell that `TableRouter` asks for. Throws
// Unavailable if the snapshot cannot serve them all.
std::unique_ptr<TableReader> read_followed_rows(FollowSnapshot snapshot, const Routing::Views& views);

}  // namespace fanlog
