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
  // New partitions of a parent, whose rows count as absent until their indexes are ready. So a new partition costs no
  // load of the tables that follow it.
  std::set<TableId> dormant;
  // The tables that a sink has been told to load again, and whose loads have to wait: those for which some index is not
  // ready, which get no rows meanwhile, and the dormant ones.
  std::set<std::pair<TableId, SinkId>> waiting;

  // Sets `waiting` by the other members.
  void find_waiting();
  bool waits(TableId table, SinkId sink) const { return waiting.contains({table, sink}); }
  // The views that get rows, without their dormant parents. All of their indexes are ready.
  Routing::Views served() const;
  // Returns a dormant table that has all its indexes, or nothing.
  std::optional<TableId> find_waking() const;
  // Sets `dormant`, given the state before a change of the scheme. Returns the tables that have become parents and
  // cannot be dormant, because other views have rows beneath them already.
  std::set<TableId> find_dormant(const FollowState& before);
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
