#pragma once

#include <atomic>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "origin/postgres/catalog/publication.h"
#include "origin/postgres/catalog_watch.h"
#include "origin/postgres/shared.h"
#include "support/pacing.h"

namespace fanlog {

// Keeps the publication in line with the origin's rules while the origin runs, and gives tables the replica identities
// that sinks' rules need.
//
// A table that the stream keeps but the publication lacks has been losing rows. Its sinks are told to load it again
// before it is published, and no load reads it until then. So a crash between the two leaves no copy that looks
// current.
class Publisher {
 public:
  explicit Publisher(OriginShared& shared) : shared_(shared), publication_(shared.slot), routing_(shared.stream) {}

  void take(CatalogWatch::News news);
  // For when the way of capture changes, and when a marker may have been lost.
  void start_over();
  void step(pg::Connection& source, const std::shared_ptr<const StreamScheme>& scheme);

  bool is_under_way() const { return is_announcing_ != nullptr || !due_.empty(); }
  // Whether the table, by its oid, is about to be published.
  bool withholds(uint64_t table) const { return withheld_.contains(table); }
  std::vector<std::string> warnings() const;

 private:
  void publish(pg::Connection& source);
  // False until the stream has the announcement.
  bool announce_gaps(pg::Connection& source, const std::vector<catalog::Publication::Step>& steps);
  void log_old_rows(pg::Connection& source);

  OriginShared& shared_;
  catalog::Publication publication_;
  std::shared_ptr<const StreamScheme> scheme_;
  std::string document_;

  bool all_are_due_ = true;
  std::set<uint64_t> due_;
  // Those that were busy or refused, which are tried again from time to time.
  std::set<uint64_t> left_;
  bool schemas_are_left_ = false;
  Every retry_{std::chrono::milliseconds(500)};
  std::set<uint64_t> announced_;
  std::shared_ptr<std::atomic<bool>> is_announcing_;
  std::set<uint64_t> withheld_;
  std::vector<std::string> busy_;

  Routing routing_;
  std::vector<DefinitionPtr> awaiting_old_rows_;
  Every lock_attempt_{std::chrono::milliseconds(500)};
  std::vector<std::string> old_row_obstacles_;
};

}  // namespace fanlog
