#pragma once

#include <atomic>
#include <map>
#include <set>
#include <string>

#include "origin/mysql/catalog/catalog_reading.h"
#include "origin/mysql/catalog/ddl_journal.h"
#include "origin/mysql/catalog/definitions.h"

namespace fanlog {
class LiveWriter;
struct StreamScheme;
}  // namespace fanlog

namespace fanlog::mysql_source {

// One reading of the server's catalog. The coordinator thread reads, and the capture thread then places it at a marker.
class CatalogScan {
 public:
  // What the scans so far have put into the stream of each table, as a hash.
  using Stamps = std::map<std::string, size_t>;

  CatalogScan(SourceDialect dialect, std::shared_ptr<const ServerFacts> server, SchemaCache schemas,
              DdlJournal& journal);

  // Reads the tables that the journal or the scheme asks for, and those that have come or gone. A whole scan reads all,
  // and keeps those that differ from their stamps.
  void read(mysql::Connection& connection, const StreamScheme& scheme, bool is_whole, const Stamps& stamps);
  void place(LiveWriter& live);

  // Whether `place` has returned or thrown. The rest may be called only then.
  bool has_ended() const { return has_ended_; }
  bool is_placed() const { return is_placed_; }
  bool is_whole() const { return is_whole_; }
  // Whether the stream's catalog was left stale.
  bool is_incomplete() const { return is_incomplete_; }
  // The journal's entries that were left.
  const std::map<std::string, DdlJournal::Entry>& unsettled() const { return unsettled_; }
  // Those of the tables that it read. A table that it passed over has 0.
  const Stamps& stamps() const { return stamps_; }
  const std::vector<std::pair<TableName, std::string>>& refused() const { return reading_.refused; }

 private:
  TableNames choose_tables(const StreamScheme& scheme, const TableNames& asked);
  bool is_outdated(const TableName& name, const DdlJournal::Contents& journal) const;
  std::vector<ShownTable> take_current(const DdlJournal::Contents& journal, const Schema& schema);
  void place_databases(const DdlJournal::Contents& journal, SchemaEdit& edit);
  void announce(LiveWriter& live);

  const SourceDialect dialect_;
  const std::shared_ptr<const ServerFacts> server_;
  const NameScope scope_;
  SchemaCache schemas_;
  DdlJournal& journal_;

  uint64_t tick_ = 0;
  bool is_whole_ = false;
  std::optional<Listing> listing_;
  TableReading reading_;
  Stamps stamps_;

  // The keys of the tables whose readings have entered the stream.
  std::set<std::string> settled_;
  std::map<std::string, DdlJournal::Entry> unsettled_;
  bool is_incomplete_ = false;
  bool is_placed_ = false;
  std::atomic<bool> has_ended_ = false;
};

}  // namespace fanlog::mysql_source
