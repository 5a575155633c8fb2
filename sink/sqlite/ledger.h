#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/sqlite/database.h"
#include "sink/sqlite/layout.h"

namespace fanlog::sqlite {

// What a sink has built for one table of the source.
struct Built {
  // For a view, only the name.
  Layout live;
  // Where a load that is under way puts its rows.
  std::optional<Layout> staging;
  // The source's columns that `live` has no values of. If one is wanted later, only a load can bring them.
  std::vector<ColumnId> omitted;
  std::set<std::string> indexes;
  // The query of the view that stands for a partitioned table; else empty.
  std::string view_query;
  // The table has left the shape, and stays as it was.
  bool released = false;

  bool operator==(const Built&) const = default;
};

// One sink's part of the tables _fanlog_version, _fanlog_records and _fanlog_tables.
class Ledger {
 public:
  // Whether the file has the tables. Throws an Error if a later release made them.
  static bool is_installed(Database& database);

  // Called outside a transaction. Creates the tables if need be.
  Ledger(Database& database, std::string sink);

  const std::string& sink() const { return sink_; }

  std::map<std::string, std::string> records();
  void put_record(const std::string& key, const std::optional<std::string>& value);
  // False, and nothing is written, unless the record is `former`.
  bool replace_record(const std::string& key, const std::optional<std::string>& former, const std::string& value);

  const std::map<TableId, Built>& tables() const { return tables_; }
  // Null if there is none.
  const Built* find(TableId id) const;
  void put(TableId id, const Built& built);
  void erase(TableId id);

  // The sink that owns each table of the other sinks, by the table's folded name.
  std::map<std::string, std::string> others_tables();

  // A name for a working object of one table, that no other sink or table has.
  std::string own_name(std::string_view purpose, TableId id) const;

  // Removes this sink's part, and the tables with the last sink's.
  void uninstall();

 private:
  Database& database_;
  std::string sink_;
  std::map<TableId, Built> tables_;
  Statement put_record_;
  Statement replace_record_;
};

}  // namespace fanlog::sqlite
