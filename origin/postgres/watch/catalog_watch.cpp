#include "origin/postgres/watch/catalog_watch.h"

#include <algorithm>
#include <atomic>

#include "origin/postgres/snapshot/visibility.h"
#include "origin/stream/live_writer.h"

namespace fanlog::pg_source {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kTablePrefix = "pg_class:";

std::string table_key(uint64_t oid) { return fmt::format("{}{}", kTablePrefix, oid); }

bool has_news_of_publications(const catalog::Stamps& former, const catalog::Stamps& now) {
  const auto first = [](const catalog::Stamps& stamps) { return stamps.lower_bound("publication:"); };
  const auto end = [](const catalog::Stamps& stamps) { return stamps.lower_bound("publication;"); };
  return !std::equal(first(former), end(former), first(now), end(now));
}

}  // namespace

struct CatalogWatch::Scan {
  uint64_t number = 0;
  std::string publication;
  bool polls = false;
  Clock::time_point begun;
  Snapshot snapshot;
  catalog::Reading reading;
  // The stamps of the tables that it read, as the scans before it left them.
  catalog::TableStamps earlier;

  // The capture thread sets these, and `is_placed` last.
  std::set<std::string> unsettled;
  catalog::TableStamps table_stamps;
  bool was_catalog_stale = false;
  std::atomic<bool> is_placed = false;
};

uint64_t CatalogWatch::ask() { return asked_ = scans_ + 1; }

void CatalogWatch::start_over() {
  stamps_.clear();
  quiet_snapshot_.reset();
  under_way_.reset();
  ask();
}

// Unless somebody waits for it, scanning takes a small share of one core however large or busy the catalog is.
bool CatalogWatch::is_due(const StreamScheme& scheme) const {
  if (asked_ > scans_) return true;
  const Clock::duration rested = Clock::now() - scanned_at_;
  const Clock::duration retry = std::min<Clock::duration>(50ms * (retries_ + 1), 1s);
  if (asked_ > settled_) return rested >= retry;
  // The pause after a long reading is capped, because what has changed is read only once and the next scan will be
  // cheap.
  const Clock::duration after_reading = std::min<Clock::duration>(reading_time_ * 30, 2s);
  if (scheme.is_catalog_stale || retries_ > 0 || !asked_keys_.empty()) {
    return rested >= std::max({retry, scan_time_ * 5, after_reading / 2});
  }
  return rested >= (ddl_.polls ? std::max<Clock::duration>({500ms, scan_time_ * 50, after_reading})
                               : std::max<Clock::duration>(10s, scan_time_ * 200));
}

void CatalogWatch::step(pg::Connection& source) {
  if (under_way_ && under_way_->is_placed) conclude(*std::exchange(under_way_, nullptr));
  if (under_way_) return;
  for (const uint64_t table : ddl_.journal.take_asked()) asked_keys_.insert(table_key(table));
  const std::shared_ptr<const StreamScheme> scheme = origin_.live.committed_scheme();
  if (is_due(*scheme)) scan(source, *scheme);
}

void CatalogWatch::scan(pg::Connection& source, const StreamScheme& scheme) {
  for (const TableId id : scheme.stale) {
    if (const Table* table = scheme.catalog.table(id)) asked_keys_.insert(table_key(table->source_id));
  }
  const bool must_place = scheme.is_catalog_stale || !asked_keys_.empty() || retries_ > 0 || stamps_.empty();
  auto scan = std::make_shared<Scan>();
  scan->number = scans_ + 1;
  scan->publication = publication_;
  scan->polls = ddl_.polls;
  scan->begun = Clock::now();
  source.execute("begin isolation level repeatable read read only");
  scan->snapshot = current_snapshot(source);
  const bool is_quiet = !must_place && scan->snapshot == quiet_snapshot_;
  if (!is_quiet) scan->reading = catalog::read_changes(source, stamps_, asked_keys_);
  source.execute("commit");
  if (scan->polls) catalog::discard_torn_bodies(source, scan->reading);
  scanned_at_ = Clock::now();
  reading_time_ = scanned_at_ - scan->begun;

  if (is_quiet || (!must_place && scan->reading.stamps == stamps_)) {
    if (!is_quiet) scan_time_ = scanned_at_ - scan->begun;
    quiet_snapshot_ = scan->snapshot;
    settled_ = scans_ = scan->number;
    return;
  }
  for (const auto& entry : scan->reading.bodies) {
    if (const auto earlier = table_stamps_.find(entry.first); earlier != table_stamps_.end())
      scan->earlier.insert(*earlier);
  }
  origin_.markers.order(marker_writer_,
                        [&journal = ddl_.journal, scan](LiveWriter& live) { place(*scan, journal, live); });
  quiet_snapshot_.reset();
  scans_ = scan->number;
  under_way_ = std::move(scan);
  asked_keys_.clear();
}

void CatalogWatch::place(Scan& scan, CatalogJournal& journal, LiveWriter& live) {
  const StreamScheme& scheme = live.scheme();
  const std::set<std::string> told = journal.keys();
  const std::set<std::string> newer = journal.newer_than(scan.snapshot, scan.begun);
  const catalog::IdMap ids(scheme.source_ids);
  catalog::Placed placed =
      catalog::place_reading(scan.reading, scheme.catalog, ids,
                             {.publication = scan.publication,
                              .polls = scan.polls,
                              .transaction = journal.marker.transaction,
                              .commit_lsn = journal.marker.lsn,
                              .is_newer = [&](const std::string& key) { return newer.contains(key); }});

  if (!scan.polls) catalog::add_untold_rewrites(placed, scan.earlier, told, scheme.catalog, ids);

  std::set<TableId> still_stale;
  for (const TableId id : scheme.stale) {
    const auto table = scheme.catalog.tables().find(id);
    if (table == scheme.catalog.tables().end()) continue;
    const std::string& key = table->second->key;
    const bool was_read = scan.reading.bodies.contains(table_key(table->second->table->source_id));
    const bool is_dropped = std::count(placed.change.dropped.begin(), placed.change.dropped.end(), key) > 0;
    if (!is_dropped && (!was_read || newer.contains(key) || placed.unsettled.contains(key))) {
      still_stale.insert(id);
      placed.unsettled.insert(key);
    }
  }
  const bool is_complete = placed.unsettled.empty() && !newer.contains(CatalogJournal::kWholeCatalog);
  scan.was_catalog_stale = scheme.is_catalog_stale;
  const SchemeChange change = scheme.after_reading(std::move(placed.change), still_stale, is_complete);
  if (!change.change.empty() || change.marks_catalog_fresh) live.announce(change);
  scan.unsettled = std::move(placed.unsettled);
  scan.table_stamps = std::move(placed.table_stamps);
  scan.is_placed = true;
}

void CatalogWatch::conclude(const Scan& scan) {
  const catalog::IdMap ids(origin_.live.committed_scheme()->source_ids);
  news_.of_publications = news_.of_publications || has_news_of_publications(stamps_, scan.reading.stamps);
  catalog::Stamps stamps = scan.reading.stamps;
  const auto note = [&](const std::string& key) {
    if (key.starts_with(kTablePrefix)) news_.tables.insert(std::stoull(key.substr(kTablePrefix.size())));
    if (!scan.unsettled.contains(ids.key(key))) return;
    const auto former = stamps_.find(key);
    stamps[key] = {.spelling = former == stamps_.end() ? "" : former->second.spelling};
  };
  for (const auto& entry : scan.reading.bodies) note(entry.first);
  for (const std::string& key : scan.reading.unread) note(key);
  stamps_ = std::move(stamps);
  std::erase_if(table_stamps_, [&](const auto& entry) {
    return !stamps_.contains(entry.first) || scan.reading.unread.contains(entry.first);
  });
  for (const auto& [key, text] : scan.table_stamps) table_stamps_[key] = text;

  // While event triggers work, a locked table does not keep a scan from settling, because its changes arrive as events.
  std::map<std::string, uint64_t> owed;
  for (const std::string& key : scan.unsettled) {
    if (const auto former = owed_.find(key); former != owed_.end()) {
      owed.insert(*former);
    } else if (scan.polls || scan.was_catalog_stale) {
      owed.emplace(key, scan.number);
    }
  }
  owed_ = std::move(owed);
  uint64_t settled = scan.number;
  for (const auto& entry : owed_) settled = std::min(settled, entry.second - 1);
  settled_ = std::max(settled_, settled);
  retries_ = scan.unsettled.empty() ? 0 : retries_ + 1;

  hindrance_.clear();
  for (const std::string& key : scan.reading.unread) {
    const auto since = owed_.find(ids.key(key));
    if (since != owed_.end() && since->second + 5 < scan.number) hindrance_ = key;
  }
}

std::string CatalogWatch::hindrance(pg::Connection& source) const {
  if (hindrance_.empty()) return "";
  const size_t colon = hindrance_.find(':');
  return source
      .execute("select pg_describe_object($1::regclass, $2, 0)",
               {hindrance_.substr(0, colon), hindrance_.substr(colon + 1)})
      .string();
}

}  // namespace fanlog::pg_source
