#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "origin/context.h"
#include "origin/postgres/catalog/reading.h"
#include "origin/postgres/watch/ddl_tracking.h"

namespace fanlog::pg_source {

// Brings into the stream what changed in the source's catalog with no event: everything where there are no event
// triggers, and elsewhere what they are not told of, such as the objects of a GRANT.
//
// A scan compares stamps and describes only what differs. It takes no lock for longer than one description, and is
// never thrown away: what DDL was in the way of is left for the next scan, and the rest goes on.
class CatalogWatch {
 public:
  struct News {
    // These are oids.
    std::set<uint64_t> tables;
    bool of_publications = false;
  };

  CatalogWatch(const OriginContext& origin, MarkerWriter& marker_writer, const std::string& publication,
               DdlTracking& ddl)
      : origin_(origin), marker_writer_(marker_writer), ddl_(ddl), publication_(publication) {}

  // Has a scan begin soon, and returns its number.
  uint64_t ask();
  // Whether the stream has all that the source had committed when that scan began.
  bool has_settled(uint64_t scan) const { return settled_ >= scan; }
  // Call this when the way of capture changes, and when a marker may have been lost.
  void start_over();

  // Takes the outcome of the last scan, and makes the next one if it is due.
  void step(pg::Connection& source);
  bool is_under_way() const { return under_way_ != nullptr; }
  // What changed since the last call.
  News take_news() { return std::exchange(news_, {}); }
  // An object that DDL has kept from being read for some time, or empty.
  std::string hindrance(pg::Connection& source) const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Scan;

  bool is_due(const StreamScheme& scheme) const;
  void scan(pg::Connection& source, const StreamScheme& scheme);
  static void place(Scan& scan, CatalogJournal& journal, LiveWriter& live);
  void conclude(const Scan& scan);

  const OriginContext& origin_;
  MarkerWriter& marker_writer_;
  DdlTracking& ddl_;
  const std::string publication_;
  // The stamps of the definitions as the stream has them.
  catalog::Stamps stamps_;
  catalog::TableStamps table_stamps_;
  std::set<std::string> asked_keys_;
  // The snapshot of the last scan, if that left nothing to do.
  std::optional<Snapshot> quiet_snapshot_;
  std::shared_ptr<Scan> under_way_;
  uint64_t scans_ = 0;
  uint64_t asked_ = 1;
  uint64_t settled_ = 0;
  // The stream's keys that hold a scan back, each with the first scan that it was left out of.
  std::map<std::string, uint64_t> owed_;
  // The source's key of the object that `hindrance` names.
  std::string hindrance_;
  // How many scans in a row have left something unsettled.
  int retries_ = 0;
  Clock::time_point scanned_at_;
  // How long the last scan that found nothing took, and the last scan of any kind.
  Clock::duration scan_time_{};
  Clock::duration reading_time_{};
  News news_;
};

}  // namespace fanlog::pg_source
