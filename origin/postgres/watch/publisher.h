#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "origin/postgres/catalog/publication.h"
#include "origin/postgres/watch/catalog_watch.h"
#include "origin/stream/routing.h"
#include "support/runtime/pacing.h"

namespace fanlog::pg_source {

// Keeps the publication in line with the origin's rules while the origin runs, and gives tables the replica identities
// that sinks' rules need.
//
// A table that the stream keeps but the publication lacks has been losing rows. Its sinks are told to load it again
// before it is published, and no load reads it until then. So a crash between the two leaves no copy that looks
// current.
class Publisher {
 public:
  Publisher(const OriginContext& origin, MarkerWriter& marker_writer, const std::string& publication, DdlTracking& ddl)
      : origin_(origin), marker_writer_(marker_writer), ddl_(ddl), publication_(publication), routing_(origin.stream) {}

  void take(CatalogWatch::News news);
  // Call this when the way of capture changes, and when a marker may have been lost.
  void start_over();
  // Call this after a failure, which may have ended a step halfway through its tables.
  void try_again();
  void step(pg::Connection& source, const std::shared_ptr<const StreamScheme>& scheme);

  bool is_under_way() const { return announcement_.has_value() || !due_.empty(); }
  // Whether the table, by its oid, is about to be published.
  bool withholds(uint64_t table) const { return withheld_.contains(table); }
  std::vector<std::string> warnings() const;

 private:
  static constexpr std::chrono::milliseconds kRetryInterval{500};

  void publish(pg::Connection& source);
  // Returns false until the stream has the announcement.
  bool announce_gaps(const std::vector<catalog::Publication::Step>& steps);
  void log_old_rows(pg::Connection& source);

  const OriginContext& origin_;
  MarkerWriter& marker_writer_;
  DdlTracking& ddl_;
  catalog::Publication publication_;
  std::shared_ptr<const StreamScheme> scheme_;
  std::string document_;

  bool all_are_due_ = true;
  std::set<uint64_t> due_;
  // The tables that were busy or refused, which are tried again from time to time.
  std::set<uint64_t> left_;
  bool schemas_are_left_ = false;
  Every retry_{kRetryInterval};
  std::set<uint64_t> announced_;
  // It is kept until the step after its marker, which publishes the tables.
  std::optional<PendingMarker> announcement_;
  std::set<uint64_t> withheld_;
  std::vector<std::string> busy_;

  Routing routing_;
  std::vector<DefinitionPtr> awaiting_old_rows_;
  Every lock_attempt_{kRetryInterval};
  std::vector<std::string> old_row_obstacles_;
};

}  // namespace fanlog::pg_source
