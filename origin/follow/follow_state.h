#pragma once

#include <set>

#include "origin/follow/follow_index.h"
#include "origin/stream/routing.h"

namespace fanlog {

// Which indexes there are at one point of the stream, and whom they serve.
struct FollowState {
  FollowIndexes indexes;
  // The flowing views that have a `follow`.
  Routing::Views views;
  // The views for which some index is not ready. They get no rows, and each of these sinks has been told to load its
  // table again, which has to wait.
  std::set<std::pair<TableId, SinkId>> waiting;

  // Sets `waiting` by the other members.
  void find_waiting();
  bool waits(TableId table, SinkId sink) const { return waiting.contains({table, sink}); }
  // Null if there is none.
  const FollowIndex* index(IndexId id) const;
};

// Repeats the definitions of the tables to which some `follow` of the topology applies.
CatalogChange definitions_that_follow(const Catalog& catalog, const Topology& topology);

// The state and the rows at one point between two transactions.
struct FollowSnapshot {
  std::shared_ptr<const FollowState> state;
  std::unique_ptr<StoreReader> store;
  // The stream's commits before this point are exactly those whose positions are below it.
  SourcePosition anchor;
};

}  // namespace fanlog
