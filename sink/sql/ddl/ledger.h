#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/sql/ddl/layout.h"

namespace fanlog::sql {

// The format of a ledger that has forms other than Exact, or their declarations. A release that knows only
// kTargetFormat would write exact values into such tables, so it has to refuse the database.
constexpr int kFormatWithForms = 2;

// What a sink has built for one table of the source.
struct Built {
  // The table that users see. A view has only a name here.
  Layout live;
  // The table in which a load that is under way gathers its rows.
  std::optional<Layout> staging;
  // The source's columns that `live` has no values of. If one is wanted later, only a load can bring them.
  std::vector<ColumnId> omitted;
  std::set<std::string> indexes;
  // The query of the view that stands for a partitioned table. It is empty for a table.
  std::string view_query;
  // The table has left the shape, and stays as it was.
  bool released = false;
  // A target that does without TableBuilder describes the table here in its own terms, and gives `live` only a name.
  std::string details;

  bool is_view() const { return !view_query.empty(); }
  bool operator==(const Built&) const = default;
};

// Where a database keeps the ledgers of all its sinks: a table _fanlog_tables with a row for each Entry. An object acts
// for one sink, and writes in the target's open transaction.
class LedgerStore {
 public:
  struct Entry {
    TableId table = 0;
    // Other sinks read these two to tell which tables are taken.
    std::string name;
    bool released = false;
    // These bytes mean something only to Ledger.
    std::string description;
    // The database is to be marked as having kFormatWithForms.
    bool has_forms = false;
  };

  virtual ~LedgerStore() = default;

  virtual std::vector<Entry> read_entries() = 0;
  virtual void put_entry(const Entry& entry) = 0;
  virtual void erase_entry(TableId table) = 0;
  // Returns the tables of the other sinks that are not released: the owner of each, by its folded name.
  virtual std::map<std::string, std::string> others_tables() = 0;
};

// What one sink has built, by the source's ids. It is how a renamed table is told from a new one, and the sink's tables
// from those of users.
class Ledger {
 public:
  // `store` must outlive this object.
  Ledger(LedgerStore& store, std::string sink);

  const std::string& sink() const { return sink_; }

  const std::map<TableId, Built>& tables() const { return tables_; }
  // Returns null if nothing was built for the table.
  const Built* find(TableId id) const;
  // Throws an Error unless the sink has a table to write this one's rows to.
  const Built& writable(TableId id) const;
  void put(TableId id, const Built& built);
  void erase(TableId id);

  std::map<std::string, std::string> others_tables() { return store_.others_tables(); }

 private:
  LedgerStore& store_;
  std::string sink_;
  std::map<TableId, Built> tables_;
};

// A name for one of a table's working objects, which no other sink or table has.
std::string own_name(std::string_view sink, std::string_view purpose, TableId id);

}  // namespace fanlog::sql
